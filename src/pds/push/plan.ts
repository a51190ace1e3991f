import { blobsOf } from '../../atproto/value/blobs.js'
import { compareKeys } from '../../base/key-order.js'
import { byKey } from '../../base/pages.js'
import type { Counts } from '../../repo/change.js'
import { cidOfEntry, isLive, NONE, type RepoEntry } from '../../repo/entry.js'
import type { PendingEdit } from '../../repo/query/query.js'
import type { Source } from '../../repo/source.js'
import { openGaps } from '../../repo/upstream/gaps.js'
import { listBlobs } from '../../repo/blobs/references.js'
import type { RepoView } from '../../repo/view.js'
import { restorableBlobs } from '../blobs/save.js'
import { blobsNamedBy } from './batch-blobs.js'
import { type Group, POINTS } from './batches.js'
import { type Move, orderMoves } from './order.js'
import { refusalOfCircle, refusalOfWrite } from './refusals.js'

/** What a push would do to the server as it is now. */
export interface PushPlan extends Counts {
  /** In the order of sending. */
  writes: PendingEdit[]
  /** The same writes. A batch may end between two groups, and never inside one. */
  groups: Group[]
  /** Edits that the server already has, from a push that was cut short. */
  done: PendingEdit[]
  /** Keys that changed on the server too. */
  conflicts: string[]
  refused: { key: string; reason: string }[]
  /** What the writes cost of the rate limit: 5,000 an hour and 35,000 a day on Bluesky's servers. */
  points: number
  /** Blobs that lose their last reference, which the server then deletes for good. */
  droppedBlobs: string[]
  /** Those of them that are saved first, as history can bring their records back. */
  savedBlobs: string[]
  /** Blobs that no record on the server uses, and that the store holds. */
  uploadedBlobs: string[]
  /** Those that it does not hold. The server refuses the writes that name them, unless they were just uploaded. */
  unknownBlobs: string[]
  /** Those writes. */
  lackingBlobs: { key: string; cid: string }[]
  /** What the server has at the keys of the edits. */
  replaced: Map<string, RepoEntry>
}

export interface PlanOptions {
  /** False sends records that break the built-in schemas, and tells the PDS not to apply its own. */
  validate?: boolean
  /** False lets the PDS delete blobs of which the store has no copy. */
  saveBlobs?: boolean
}

interface PlannedWrite extends Move {
  edit: PendingEdit
}

const UNMENDED =
  'the server has lost this very content, and would take it for no change; push a changed version first'

export async function planPush(
  edits: readonly PendingEdit[],
  server: Source,
  ours: RepoView,
  { validate = true, saveBlobs = true }: PlanOptions,
): Promise<PushPlan> {
  const held = byKey(await server.get(edits.map(({ entry }) => entry.key).sort(compareKeys)))
  const lost = new Map((await openGaps(server)).flatMap((gap) => ('key' in gap ? [[gap.key, gap.cid]] : [])))
  const plan: PushPlan = {
    created: 0,
    updated: 0,
    deleted: 0,
    points: 0,
    writes: [],
    groups: [],
    done: [],
    conflicts: [],
    refused: [],
    droppedBlobs: [],
    savedBlobs: [],
    uploadedBlobs: [],
    unknownBlobs: [],
    lackingBlobs: [],
    replaced: held,
  }

  const writes: PlannedWrite[] = []
  for (const pending of edits) {
    const { key } = pending.entry
    const upstream = lost.get(key) ?? cidOfEntry(held.get(key))
    // A record put where the server has lost one replaces it.
    const mends = lost.has(key) && pending.base === NONE
    const edit: PendingEdit = mends ? { ...pending, action: 'update' } : pending
    const reason = lost.get(key) === edit.cid ? UNMENDED : undefined
    if (upstream === edit.cid && !reason) plan.done.push(edit)
    else if (upstream !== edit.base && !mends) plan.conflicts.push(key)
    else {
      const refusal = reason ?? refusalOfWrite(edit, validate)
      if (refusal) plan.refused.push({ key, reason: refusal })
      else writes.push({ edit, ...moveOf(held.get(key), edit.entry) })
    }
  }

  await arrange(plan, writes, server)
  plan.writes = plan.groups.flat()
  for (const { action } of plan.writes) {
    plan[`${action}d`]++
    plan.points += POINTS[action]
  }
  if (saveBlobs) plan.savedBlobs = (await restorableBlobs(ours, plan.droppedBlobs)).map(({ cid }) => cid)
  if (plan.unknownBlobs.length > 0) await findUploads(plan, ours)
  return plan
}

/** Takes the blobs that the store holds out of those that are unknown. */
async function findUploads(plan: PushPlan, ours: RepoView): Promise<void> {
  const blobs = await ours.blobs()
  const unknown = new Set(plan.unknownBlobs)
  plan.uploadedBlobs = (await blobs.find(plan.unknownBlobs)).map(({ cid }) => cid)
  for (const cid of plan.uploadedBlobs) unknown.delete(cid)
  plan.unknownBlobs = [...unknown]
  plan.lackingBlobs = blobsNamedBy(plan.writes)
    .filter(({ cid }) => unknown.has(cid))
    .flatMap(({ cid, records }) => records.map((key) => ({ key, cid })))
}

function moveOf(before: RepoEntry | undefined, after: RepoEntry): Move {
  const [old, next] = [before, after].map((entry) =>
    isLive(entry) ? [...new Set(blobsOf(entry.bytes).map(({ cid }) => cid))] : [],
  )
  return {
    gains: next.filter((blob) => !old.includes(blob)),
    loses: old.filter((blob) => !next.includes(blob)),
  }
}

/** Orders the writes, and works out what they do to the server's blobs. */
async function arrange(plan: PushPlan, writes: PlannedWrite[], server: Source): Promise<void> {
  const movesBlobs = writes.some(({ gains, loses }) => gains.length + loses.length > 0)
  const uses = movesBlobs ? await listBlobs(server) : []
  const references = new Map(uses.map(({ cid, records }) => [cid, records.length]))
  const release = ({ loses }: Move): void => {
    for (const blob of loses) references.set(blob, references.get(blob)! - 1)
  }

  // Deletes go last, so that an interrupted rename leaves two records and never none.
  const deletes = writes.filter(({ edit }) => edit.action === 'delete')
  const others = writes.filter(({ edit }) => edit.action !== 'delete')
  others.forEach(release)
  for (const moves of orderMoves(others, (blob) => references.get(blob) !== 0)) {
    const group = moves.map(({ edit }) => edit)
    const reason = group.length > 1 ? refusalOfCircle(group) : undefined
    if (reason) for (const { entry } of group) plan.refused.push({ key: entry.key, reason })
    else plan.groups.push(group)
  }
  deletes.forEach(release)
  for (const { edit } of deletes) plan.groups.push([edit])

  const wanted = new Set(others.flatMap(({ gains }) => gains))
  plan.droppedBlobs = [...references.keys()].filter((blob) => references.get(blob) === 0 && !wanted.has(blob))
  plan.unknownBlobs = [...wanted].filter((blob) => !references.has(blob))
}
