/* Finding the libraries that the command loads into other programs, and getting them loaded. */
#pragma once

/* New strings. They look in the build tree, then where the installation has been moved to, then
 * where it was made, and die if there is nothing. */
char *find_sampler(void);
char *find_drop_in_folder(void);

/* Add to the environment, and keep what the user has there. */
void preload_library(const char *path);
void search_folder_first(const char *path);
