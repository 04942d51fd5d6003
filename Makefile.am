ACLOCAL_AMFLAGS = -I build-aux/m4

ARFLAGS = cr

WARNINGS = -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef -Wvla -Wno-missing-field-initializers $(WERROR)

# Fused multiply-add would make results depend on the CPU.
AM_CFLAGS = -std=c11 -ffp-contract=off -fno-math-errno -fvisibility=hidden -pthread \
	$(WARNINGS) $(SANITIZE)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/src/include $(MPI_CFLAGS) $(HDF5_CFLAGS) \
	$(YAJL_CFLAGS) \
	$(JANSSON_CFLAGS) $(ZLIB_CFLAGS) $(XXHASH_CFLAGS) $(SLEEF_CFLAGS) $(LIBEVENT_CFLAGS) \
	$(UTF8PROC_CFLAGS) $(CUNIT_CFLAGS)

EXTRA_DIST = LICENSE autogen.sh docs scenarios .clang-format
CLEANFILES =

include sources.am
include src/src.am
include sim/sim.am
include tools/tools.am
include tests/tests.am

# The man page and the reference pages come from the tables of commands and keys.
nodist_man1_MANS = psim.1
CLEANFILES += psim.1
psim.1: psim$(EXEEXT)
	$(AM_V_GEN)./psim help all --format man >$@.tmp && mv $@.tmp $@

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
nodist_bashcompletion_DATA = completion/psim
nodist_zshcompletion_DATA = completion/_psim
CLEANFILES += completion/psim completion/_psim
completion/psim: psim$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) completion && ./psim help bash >$@.tmp && mv $@.tmp $@
completion/_psim: psim$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) completion && ./psim help zsh >$@.tmp && mv $@.tmp $@

.PHONY: reference
reference: psim$(EXEEXT)
	./psim help commands --format markdown >$(srcdir)/docs/commands.md
	./psim help scenario --format markdown >$(srcdir)/docs/scenario.md
	./psim help summary --format markdown >$(srcdir)/docs/summary.md
	./psim help limits --format markdown >$(srcdir)/docs/limits.md

# Whole folders are installed, so that a new page or scenario needs no line here.
SCENARIO_FILES = cd $(srcdir) && find scenarios -type f ! -name '*.h5' ! -name '*.html' ! -name '*.so'
MANUAL_FILES = cd $(srcdir) && find README.md LICENSE docs -type f
INSTALL_EACH = while IFS= read -r file; do \
	  $(MKDIR_P) "$$to/$$(dirname "$$file")" && \
	  $(INSTALL_DATA) "$(srcdir)/$$file" "$$to/$$file" || exit 1; done
REMOVE_EACH = while IFS= read -r file; do rm -f "$$to/$$file" || exit 1; done

install-data-local:
	to='$(DESTDIR)$(pkgdatadir)'; ($(SCENARIO_FILES)) | $(INSTALL_EACH)
	to='$(DESTDIR)$(docdir)'; ($(MANUAL_FILES)) | $(INSTALL_EACH)

uninstall-local:
	to='$(DESTDIR)$(pkgdatadir)'; ($(SCENARIO_FILES)) | $(REMOVE_EACH)
	to='$(DESTDIR)$(docdir)'; ($(MANUAL_FILES)) | $(REMOVE_EACH)

# Folders are shipped whole, less what running their contents leaves in them.
dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +
	find $(distdir)/scenarios \( -name '*.h5' -o -name '*.html' -o -name '*.so' \) -exec rm {} +
