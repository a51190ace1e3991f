import { hasCode, RepobaseError } from '../../base/errors.js'
import { counted } from '../../base/wording.js'
import { dropUnnamedBlobs } from '../blobs/upkeep.js'
import type { ChangeOptions } from '../write/change-set.js'
import { deletedAt, NONE } from '../entry.js'
import { HISTORY_PREFIX, readLog } from './history.js'
import type { RepoBase } from '../repo-base.js'
import { wasDropped } from '../substrate/presence.js'

export interface CompactOptions extends Pick<ChangeOptions, 'dryRun' | 'basis'> {
  /** Also drops tombstones older than this time, except those that wait for a push. */
  tombstonesBefore?: number
}

export interface CompactSummary {
  changeSets: number
  tombstones: number
  /** Those that no record names. */
  blobs: number
  /** Those that no record names but that stay, as a record lost in a gap may name them. */
  keptBlobs: number
  basis: number
}

export function describeDropped({ changeSets, tombstones, blobs }: CompactSummary): string {
  const history = `the history of ${counted(changeSets, 'change set')}`
  const unnamed = blobs > 0 ? `, ${counted(blobs, 'unused blob')}` : ''
  return `${history}${unnamed} and ${counted(tombstones, 'tombstone')}`
}

const NOTHING: CompactSummary = { changeSets: 0, tombstones: 0, blobs: 0, keptBlobs: 0, basis: 0 }

/** Drops history and unused blobs, and shrinks the store, after which deleted content is nowhere in it. */
export async function compact(repo: RepoBase, options: CompactOptions = {}): Promise<CompactSummary> {
  const summary = (await repo.kv.read(wasDropped))
    ? NOTHING
    : await withOutcome(
        dropHistory(repo, options),
        'could not drop the history, and did not rewrite the store',
      )
  if (options.dryRun) return summary
  await withOutcome(
    repo.kv.shrink(),
    `dropped ${describeDropped(summary)}, but could not rewrite the store, so deleted content may still be in it; compact again once this is mended`,
  )
  return summary
}

/** Puts how far the work got in front of a failure of the store. */
async function withOutcome<T>(step: Promise<T>, outcome: string): Promise<T> {
  try {
    return await step
  } catch (error) {
    if (!hasCode(error, 'io')) throw error
    throw new RepobaseError('io', `${outcome}: ${error.message}`, { cause: error })
  }
}

async function dropHistory(repo: RepoBase, options: CompactOptions): Promise<CompactSummary> {
  const { tombstonesBefore } = options
  let changeSets = 0
  let tombstones = 0
  let unnamed = { blobs: 0, keptBlobs: 0 }
  const { basis } = await repo.change(options, async (set) => {
    for (const log = readLog(set.kv); !(await log.next()).done;) changeSets++
    for await (const page of set.kv.pages({ prefix: HISTORY_PREFIX })) {
      await set.writePlain(new Map(page.map(({ key }) => [key, undefined])))
    }
    unnamed = await dropUnnamedBlobs(set)
    if (tombstonesBefore === undefined) return
    for await (const page of set.pages({ only: 'tombstones' })) {
      const old = page.filter(
        (entry) => (entry.facts.base ?? NONE) === NONE && deletedAt(entry)! < tombstonesBefore,
      )
      await set.write(old.map((before) => ({ key: before.key, before, after: undefined })))
      tombstones += old.length
    }
  })
  return { changeSets, tombstones, ...unnamed, basis }
}
