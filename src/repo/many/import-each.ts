import { refuse, RepobaseError } from '../../base/errors.js'
import { counted } from '../../base/wording.js'
import type { Kv } from '../../kv/kv.js'
import type { RepoBase } from '../repo-base.js'
import type { Source } from '../source.js'
import { type ImportOptions, importSource } from '../upstream/import.js'
import type { IntakeSummary } from '../upstream/intake.js'
import { type EachOptions, forEachRepo, type NamedSource, type Outcome } from './outcomes.js'
import { repoOfDid } from './store-repos.js'

export type ImportEachOptions = Omit<ImportOptions, 'replace' | 'basis' | 'command'> &
  EachOptions<IntakeSummary>

type Imported = Pick<Source, 'name'> & { rev: string | null }

/** Takes each repo into the namespace that is named by its DID, as a change set of its own. */
export function importEach(
  kv: Kv,
  sources: Iterable<NamedSource>,
  options: ImportEachOptions = {},
): Promise<Outcome<IntakeSummary>[]> {
  const imported = new Map<string, Imported>()
  async function importOne(source: Source): Promise<IntakeSummary> {
    const { did, rev } = source.head
    if (did === null) refuse(`${source.name} names no account, so it has no namespace`, 'unnamed_account')
    const repo = repoOfDid(kv, did)
    const earlier = imported.get(did)
    if (earlier) await checkMayFollow(repo, source, earlier, options)
    const summary = await importSource(repo, source, options)
    // Events carry their own order.
    if (!source.events) imported.set(did, { name: source.name, rev })
    return summary
  }
  return forEachRepo(sources, importOne, options)
}

/** Of two inputs with one DID, only a later rev may overwrite the other. The order of their names is no reason. */
async function checkMayFollow(
  repo: RepoBase,
  source: Source,
  earlier: Imported,
  { prefer }: ImportEachOptions,
): Promise<void> {
  if (source.events || (source.signed && source.head.rev !== earlier.rev)) return
  const { rev } = source.head
  if (rev !== null && rev < (earlier.rev ?? '')) {
    const message = `${source.name} (rev ${rev}) is older than ${earlier.name} (rev ${earlier.rev})`
    throw new RepobaseError('conflict', message, { reason: 'older_snapshot' })
  }
  const { updated, deleted } = await importSource(repo, source, { prefer, dryRun: true })
  if (updated + deleted === 0) return
  throw new RepobaseError(
    'conflict',
    `${source.name} would overwrite ${counted(updated + deleted, 'record')} after ${earlier.name}, which is of the same account, and no rev shows it to be later; import it by itself if it is`,
  )
}
