import { RepobaseError } from '../../base/errors.js'
import type { Kv } from '../../kv/kv.js'
import { holdsKeys } from '../substrate/presence.js'
import { checkBasis } from '../write/basis.js'
import { countKeys } from './scan.js'

export interface NamespaceStats {
  namespace: string
  /** Without the tool's own. */
  keys: number
  tenant: string | null
}

/** Every namespace of the store that holds a live key. */
export async function listNamespaces(kv: Kv): Promise<NamespaceStats[]> {
  const found: NamespaceStats[] = []
  for (const namespace of await kv.namespaces()) found.push(await statsOf(namespace))
  return found
}

export interface DropOptions {
  dryRun?: boolean
  /** Throws to stop the drop. If the namespace changes meanwhile, the drop fails with `conflict`. */
  confirm?: (stats: NamespaceStats) => Promise<void>
}

/** Removes a namespace with its history, for good. */
export async function dropNamespace(kv: Kv, { dryRun, confirm }: DropOptions = {}): Promise<NamespaceStats> {
  if (!(await kv.read(holdsKeys))) {
    throw new RepobaseError('not_found', `there is no namespace ${kv.name}`, { reason: 'no_namespace' })
  }
  if (dryRun) return statsOf(kv)
  const basis = confirm && (await kv.read((transaction) => transaction.version()))
  const stats = await statsOf(kv)
  await confirm?.(stats)
  await kv.write(async (transaction) => {
    if (basis !== undefined) checkBasis(basis, await transaction.version())
    await transaction.clear()
  })
  return stats
}

async function statsOf(kv: Kv): Promise<NamespaceStats> {
  return { namespace: kv.name, keys: await countKeys(kv), tenant: kv.tenant ?? null }
}
