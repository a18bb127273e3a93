/* Finding the libraries that the command loads into other programs, and getting them loaded. */
#pragma once

/* A path, as a new string: in the build tree, else where the installation has been moved to, else
 * where it was made. Dies if there is nothing. */
char *find_sampler(void);
char *find_exceptions(void);
char *find_drop_in_folder(void);

/* Add to LD_PRELOAD and to LD_LIBRARY_PATH, and keep what the user has there. */
void preload_library(const char *path);
void search_folder_first(const char *path);
