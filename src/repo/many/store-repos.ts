import { compareKeys } from '../../base/key-order.js'
import type { Kv } from '../../kv/kv.js'
import { RepoBase } from '../repo-base.js'
import { STATE_KEY } from '../state.js'
import type { NamedSource } from './outcomes.js'

export interface StoreRepo extends NamedSource {
  readonly repo: RepoBase
}

/**
 * Every repo of the store that `kv` is in, in order of namespace. A namespace that holds only plain keys
 * is no repo, and those of other tenants are not this store's.
 */
export async function listRepos(kv: Kv): Promise<StoreRepo[]> {
  const repos: StoreRepo[] = []
  for (const namespace of await kv.namespaces()) {
    if (namespace.tenant !== kv.tenant || !(await namespace.get(STATE_KEY))) continue
    const repo = new RepoBase(namespace, { create: false })
    repos.push({ name: namespace.name, repo, read: (work) => repo.read(work) })
  }
  return repos.sort((a, b) => compareKeys(a.name, b.name))
}

/** The repo in the namespace that is named by a DID. It need not exist yet. */
export function repoOfDid(kv: Kv, did: string): RepoBase {
  return new RepoBase(kv.namespace(did, kv.tenant))
}
