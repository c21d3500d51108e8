"""The Python half of `ortune convert`. It is compiled into the program, and never installed."""
