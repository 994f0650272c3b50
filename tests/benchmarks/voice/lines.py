"""What the synthetic speaker says, and what the stand-in model answers."""

GREETING = "Hello, can you hear me?"  # warms every system, and is not timed

SENTENCES = (
    "What time does the market open?",
    "I finally finished painting the kitchen this morning.",
    "Tell me a joke about dragons.",
    "We walked along the river until the sun went down, and then we realised that nobody had remembered "
    "to bring a lamp, a map, or anything at all to eat.",
    "How are you feeling this evening?",
    "Could you remind me to call my sister after dinner?",
    "That sounds like a terrible idea.",
    "If the bridge is still closed tomorrow, should we take the mountain road or wait for the ferry?",
    "Who won the game last night?",
    "My brother thinks the old house is haunted, but I blame the plumbing.",
    "Please turn the music down.",
    "Why do cats always sit on the keyboard?",
    "Thanks, that was really helpful.",
    "I have been reading a long book about sailors who crossed the ocean without any instruments.",
)

# The words before a pause, its length in seconds, and the words after it.
HESITATIONS = (
    ("I would like to order", 0.4, "a bowl of soup."),
    ("Can you tell me where the", 0.5, "nearest station is?"),
    ("We should leave early because", 0.6, "the roads are busy."),
    ("The thing I wanted to ask", 0.7, "is about your garden."),
    ("She opened the door and", 0.85, "found a small dog."),
    ("My favourite colour is", 1.0, "probably dark green."),
)

BARGE_INS = (
    "Go back a little.",
    "Which village was that?",
    "I meant the other one.",
    "Somebody is knocking.",
    "Stop right there please.",
)

REPLIES = (
    "Sure, I can help with that.",
    "That is a good question.",
    "Well, it depends on the day.",
    "I was thinking the same.",
    "Oh, I like the sound of it.",
    "Let me think about that one.",
)

LONG_REPLY = (
    "Here is how it went. "
    "Long ago a miller and all of his many loyal neighbours were living in a narrow valley near the sea. "
    "Every morning they would rise early and carry their grain over the hill to the only mill around. "
    "Nobody ever wondered why the wheel kept turning when the river was dry."
)
