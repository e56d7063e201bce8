/* A repository made from registered models, and the config and tokenizer files beside them. Its one
 * commit is made up, and changes when any file does. */
#pragma once

#include "store/hub/repository.h"

/* Sets `root` if `name` is that of a folder with models in or below it. */
enum status plain_repository_find_root(struct txn *txn, const char *name,
                                       struct repository *repository, struct error *err);

/* Sets the files, of which there may be none, and `waits_for`. It opens no file. */
enum status plain_repository_list(struct txn *txn, const char *name, struct repository *repository,
                                  struct error *err);

enum status plain_repository_check_out(struct repository *repository, const char *revision,
                                       struct error *err);
