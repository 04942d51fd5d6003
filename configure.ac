AC_INIT([psim], [0.1.0])
AC_CONFIG_SRCDIR([src/include/psim.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing. On Debian: apt-get install pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing. On Debian: apt-get install pkg-config])])
PKG_INSTALLDIR

dnl PSIM_REQUIRE(PREFIX, PKG-CONFIG MODULES, DEBIAN PACKAGE)
missing=
AC_DEFUN([PSIM_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing $3"])])
PSIM_REQUIRE([MPI], [ompi-c], [libopenmpi-dev])
PSIM_REQUIRE([HDF5], [hdf5], [libhdf5-dev])
PSIM_REQUIRE([CUNIT], [cunit], [libcunit1-dev])
PSIM_REQUIRE([JANSSON], [jansson >= 2.11], [libjansson-dev])
PSIM_REQUIRE([YAJL], [yajl >= 2], [libyajl-dev])
PSIM_REQUIRE([ZLIB], [zlib], [zlib1g-dev])
PSIM_REQUIRE([XXHASH], [libxxhash >= 0.8], [libxxhash-dev])
PSIM_REQUIRE([SLEEF], [sleef], [libsleef-dev])
PSIM_REQUIRE([UTF8PROC], [libutf8proc], [libutf8proc-dev])
PSIM_REQUIRE([LIBEVENT], [libevent], [libevent-dev])
AC_CHECK_HEADER([Random123/philox.h], [], [missing="$missing librandom123-dev"])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([libraries are missing. On Debian: apt-get install$missing])])
AC_CHECK_LIB([sleef], [Sleef_cinz_expd1_u10purec], [:],
  [AC_MSG_ERROR([this SLEEF lacks the reproducible cinz_ functions])], [$SLEEF_LIBS])
AC_CHECK_FUNC([closefrom], [], [AC_MSG_ERROR([closefrom is missing; glibc has it from 2.34 on])])
AC_CHECK_LIB([xxhash], [XXH3_64bits_update_dispatch],
  [AC_CHECK_HEADERS([xxh_x86dispatch.h])], [], [$XXHASH_LIBS])

dnl An MPI from conda brings GNU libiconv, whose header then hides the C library's.
own_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $MPI_CFLAGS $HDF5_CFLAGS"
AC_CHECK_DECL([_LIBICONV_VERSION], [AC_SUBST([ICONV_LIBS], [-liconv])], [], [[#include <iconv.h>]])
CPPFLAGS=$own_cppflags

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([sqrt], [m])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers=LIST], [build with address,undefined or with thread])])
AS_CASE([$enable_sanitizers], [yes], [enable_sanitizers=address,undefined], [no], [enable_sanitizers=])
AS_IF([test -n "$enable_sanitizers"],
  [AC_SUBST([SANITIZE], ["-fsanitize=$enable_sanitizers -fno-sanitize-recover=all -fno-omit-frame-pointer"])])

AC_CONFIG_FILES([Makefile src/psim.pc])
AC_OUTPUT
