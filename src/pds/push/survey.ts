import { RepobaseError } from '../../base/errors.js'
import { counted, firstFew } from '../../base/wording.js'
import type { CarSource } from '../../formats/car/source.js'
import { isLive, NONE, withoutScratch } from '../../repo/entry.js'
import type { PendingEdit } from '../../repo/query/query.js'
import type { RepoBase } from '../../repo/repo-base.js'
import type { Source } from '../../repo/source.js'
import { importInto } from '../../repo/upstream/import.js'
import { describeReplacedScratch } from '../../repo/upstream/intake.js'
import { settle } from '../../repo/upstream/settle.js'
import type { CommitRef, Remote } from '../remote.js'
import { heldBy, sync } from '../sync.js'
import { type PlanOptions, planPush, type PushPlan } from './plan.js'
import { serverRepo } from './server-repo.js'

/** A pull that is not stored yet, and what some edits would do to the server that it shows. */
export interface Survey {
  plan: PushPlan
  commit: CommitRef
  /** Undefined if the server has nothing new. Close it. */
  download: CarSource | undefined
}

export async function survey(
  repo: RepoBase,
  remote: Remote,
  edits: readonly PendingEdit[],
  options: PlanOptions,
): Promise<Survey> {
  const held = await repo.read(heldBy)
  let plan!: PushPlan
  const download = await sync(remote, held, true, (download) =>
    repo.read(async (view) => {
      const server = await serverRepo(view, download, remote)
      plan = await planPush(edits, server, view, options)
      plan.conflicts.push(...(await deletedUnseen(view, server)))
    }),
  )
  const { cid, rev } = download?.commit ?? held!.commit
  return { plan, commit: { cid, rev: rev ?? '' }, download }
}

/** Keys that were deleted here before the server had them. They are no edits, but a pull must choose a side. */
async function deletedUnseen(view: Source, server: Source): Promise<string[]> {
  const keys: string[] = []
  for await (const page of view.pages({ pending: true })) {
    const tombstones = page.flatMap((entry) => withoutScratch(entry) ?? []).filter((entry) => !isLive(entry))
    const unseen = tombstones.filter(({ facts }) => facts.base === NONE).map(({ key }) => key)
    keys.push(...(await server.get(unseen)).map(({ key }) => key))
  }
  return keys
}

export function checkPlan({ conflicts, refused }: PushPlan): void {
  if (conflicts.length > 0) {
    const message = `${counted(conflicts.length, 'record')} changed on the server too: ${firstFew(conflicts)}`
    throw new RepobaseError('conflict', message, { reason: 'changed_on_server', keys: conflicts })
  }
  if (refused.length > 0) {
    const reasons = refused.map(({ key, reason }) => `${key} (${reason})`)
    throw new RepobaseError('invalid_record', `the PDS would refuse ${firstFew(reasons)}`, {
      reason: 'refused_writes',
      keys: refused.map(({ key }) => key),
    })
  }
}

/** Records the edits that the server turned out to have. Store the pull first: it completes from what was held. */
export async function settleFound(
  repo: RepoBase,
  { account }: Remote,
  { plan, commit }: Survey,
): Promise<void> {
  if (plan.done.length > 0) await settle(repo, plan.done, account.did, commit.rev)
}

/** Stores one of a push's own pulls, which `undo` passes over. */
export async function storePull(
  repo: RepoBase,
  { account, network }: Remote,
  download: Source | undefined,
): Promise<void> {
  if (!download) return
  let replaced: string[] = []
  await repo.change({}, async (set) => {
    replaced = await importInto(
      set,
      download,
      { command: `pull ${account.did}, for a push` },
      { kind: 'push' },
    )
    set.state.pushed = set.state.changes
  })
  if (replaced.length > 0) network.options.onNotice?.(describeReplacedScratch(replaced))
}
