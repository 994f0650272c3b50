def markdown(head, rows):
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in (head, ["---"] * len(head), *rows))


def print_table(head, *rows):
    print(markdown(head, rows), flush=True)
