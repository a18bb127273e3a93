dist_doc_DATA += \
	docs/design.md \
	docs/names.md \
	docs/safety.md

include docs/man.inc
