#include "sites.inc"

    site_table sites_plugin, 512, 1, 0
