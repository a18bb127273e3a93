#include "sites.inc"

    site_table sites_large, 128, 1, 0, 8320
