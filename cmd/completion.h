/* cmd/completion.h: what a shell may offer for the last of these words, which follow "turnq". */
#pragma once

/* Prints each choice on a line, with any meaning after a tab. Gives 0, or 1 if there is none. */
int complete_words(int count, char **words);
