/*
 * name.h
 *	  Lock names and roots, and the ZooKeeper paths that they stand for.
 */
#ifndef ZKL_CORE_FORMAT_NAME_H
#define ZKL_CORE_FORMAT_NAME_H

#include <stdbool.h>
#include <stdint.h>

#define ZKL_NAME_MAX 1000
#define ZKL_ROOT_MAX 200
#define ZKL_DIRECTORY_SIZE (ZKL_ROOT_MAX + 1 + 3 * ZKL_NAME_MAX + 1)

/* The child of a root that holds zklock's own records. No name encodes to it. */
#define ZKL_RECORDS "%zklock"

/* Below the server-wide root. */
#define ZKL_INSTANCES_DIRECTORY "/" ZKL_RECORDS "/instances"
#define ZKL_MESSAGES_DIRECTORY "/" ZKL_RECORDS "/mail"

/* A root and a name, end to end and not terminated. Copy it only with zkl_key_copy. */
typedef struct ZklKey
{
	uint32_t hash;
	uint16_t root_len;
	uint16_t name_len;
	char bytes[ZKL_ROOT_MAX + ZKL_NAME_MAX];
} ZklKey;

static inline const char *
zkl_key_name(const ZklKey *key)
{
	return key->bytes + key->root_len;
}

extern void zkl_key_init(ZklKey *key, const char *root, int root_len, const char *name,
						 int name_len);
extern int zkl_key_size(const ZklKey *key);
extern void zkl_key_copy(ZklKey *to, const ZklKey *from);
extern bool zkl_key_equal(const ZklKey *a, const ZklKey *b);

/* Writes the name as one path element, terminated, into 3 * len + 1 bytes. Returns its length. */
extern int zkl_name_encode(const char *name, int len, char *element);

/* Writes the lock's directory into ZKL_DIRECTORY_SIZE bytes, and returns its length. */
extern int zkl_key_to_directory(const ZklKey *key, char *path);

/* The reverse of zkl_key_to_directory. False for a path that no key encodes to. */
extern bool zkl_key_from_directory(ZklKey *key, const char *path, int len);

/*
 * Cleans a root or chroot that a user typed into the form "/a/b", in ZKL_ROOT_MAX + 1 bytes; "/"
 * becomes "". Returns NULL, or a sentence on what is wrong.
 */
extern const char *zkl_root_clean(const char *typed, char *root);

/* Is one of two different clean roots inside the other? */
extern bool zkl_roots_nest(const char *a, const char *b);

#endif
