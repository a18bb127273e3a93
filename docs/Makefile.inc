dist_doc_DATA += \
	docs/design.md \
	docs/names.md \
	docs/performance.md \
	docs/performance.svg \
	docs/safety.md

include docs/man.inc
