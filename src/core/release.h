/*
 * release.h
 *	  The version of this library, which an instance reports to its peers.
 */
#ifndef ZKL_CORE_RELEASE_H
#define ZKL_CORE_RELEASE_H

#define ZKL_RELEASE "1.1.0"

#endif
