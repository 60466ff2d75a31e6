/*
 * release.h
 *	  The release of this library, as other instances are told it.
 */
#ifndef ZKL_CORE_RELEASE_H
#define ZKL_CORE_RELEASE_H

#define ZKL_RELEASE "1.1.0"

#endif
