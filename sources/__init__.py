"""Whatever turns the outside world into observables."""
