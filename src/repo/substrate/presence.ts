import { RepobaseError } from '../../base/errors.js'
import type { Kv } from '../../kv/kv.js'
import type { ReadTransaction } from '../../kv/transaction.js'
import { quoted } from '../../base/wording.js'

const MOST_LISTED = 50

/** A namespace without a single key was never written, or was dropped. That is not an empty repo. */
export async function holdsKeys(kv: ReadTransaction): Promise<boolean> {
  return !(await kv.pages({ limit: 1 }).next()).done
}

/** Its version outlasts its keys. */
export async function wasDropped(kv: ReadTransaction): Promise<boolean> {
  return !(await holdsKeys(kv)) && (await kv.version()) > 0
}

export class NoRepo extends RepobaseError {
  readonly kv: Kv

  constructor(kv: Kv, store = 'the store') {
    super('no_store', `${store} has no repo in the namespace ${quoted(kv.name)}`)
    this.kv = kv
  }

  /** Call this after the transaction: it needs a connection of its own. */
  async withNamespaces(): Promise<RepobaseError> {
    const ours = (await this.kv.namespaces()).filter(({ tenant }) => tenant === this.kv.tenant)
    const names = ours.slice(0, MOST_LISTED).map(({ name }) => quoted(name))
    if (ours.length > names.length) names.push(`and ${ours.length - names.length} more`)
    const others = names.length > 0 ? `it has ${names.join(', ')}` : 'nor in any other'
    const reason = names.length > 0 ? 'other_namespace' : undefined
    return new RepobaseError('no_store', `${this.message}; ${others}`, { reason })
  }
}
