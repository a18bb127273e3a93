/* Each command's entry point and --help text. argv[0] is the command's name. */
#pragma once
