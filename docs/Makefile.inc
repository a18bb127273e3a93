dist_doc_DATA += \
	docs/design.md \
	docs/safety.md
