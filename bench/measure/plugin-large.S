#include "sites.inc"

    site_table sites_plugin, 16384, 64, 0
