# For the libraries that pass control, and not only read stacks.
if HOST_AARCH64
RESUME_SOURCES = src/aarch64/resume/landing.S src/aarch64/resume/resume.c
LANDING_SOURCES = src/aarch64/resume/landing.S
endif
