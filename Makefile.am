ACLOCAL_AMFLAGS = -I build-aux/m4

WARNINGS = -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef -Wvla -Wno-missing-field-initializers $(WERROR)

# Fused multiply-add would make results depend on the CPU.
AM_CFLAGS = -std=c11 -ffp-contract=off -fno-math-errno -fvisibility=hidden -pthread \
	$(WARNINGS) $(SANITIZE)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/src/include $(MPI_CFLAGS) $(HDF5_CFLAGS) \
	$(JANSSON_CFLAGS) $(ZLIB_CFLAGS) $(XXHASH_CFLAGS) $(SLEEF_CFLAGS) $(LIBEVENT_CFLAGS) \
	$(CUNIT_CFLAGS)

EXTRA_DIST = LICENSE autogen.sh docs scenarios .clang-format
CLEANFILES =

include src/build.am
include sim/build.am
include tools/build.am
include tests/build.am
include tools/parts/data.am
include tools/parts/record.am
include tools/parts/report.am
include tools/parts/explore.am
include tools/parts/sweep.am
include tools/parts/wall.am
include tools/parts/launch.am
include tools/parts/speed.am
