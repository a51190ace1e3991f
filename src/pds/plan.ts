import { blobsOf } from '../atproto/blobs.js'
import { toJson } from '../atproto/decode.js'
import type { Fields } from '../atproto/encode.js'
import { compareKeys } from '../key-order.js'
import { byKey } from '../pages.js'
import type { Counts } from '../repo/change.js'
import { cidOfEntry, isLive, type RepoEntry } from '../repo/entry.js'
import { splitKey } from '../repo/keys.js'
import type { PendingEdit } from '../repo/query.js'
import { recordProblems } from '../repo/record-checks.js'
import type { Source } from '../repo/source.js'
import { listBlobs } from '../snapshot/blobs.js'

export const POINTS = { create: 3, update: 2, delete: 1 } as const

/** What a push would do to the server as it is now. */
export interface PushPlan extends Counts {
  /** In the order of sending. */
  writes: PendingEdit[]
  /** Edits that the server already has, from a push that was cut short. */
  done: PendingEdit[]
  /** Keys that changed on the server too. */
  conflicts: string[]
  refused: { key: string; reason: string }[]
  /** What the writes cost of the rate limit: 5,000 an hour and 35,000 a day on Bluesky's servers. */
  points: number
  /** Blobs that lose their last reference, which the server then deletes for good. */
  droppedBlobs: string[]
  /** Blobs that no record on the server uses. It refuses the writes that name them, unless they were just uploaded. */
  unknownBlobs: string[]
}

export async function planPush(edits: readonly PendingEdit[], server: Source): Promise<PushPlan> {
  const held = byKey(await server.get(edits.map(({ entry }) => entry.key).sort(compareKeys)))
  const plan: PushPlan = {
    created: 0,
    updated: 0,
    deleted: 0,
    points: 0,
    writes: [],
    done: [],
    conflicts: [],
    refused: [],
    droppedBlobs: [],
    unknownBlobs: [],
  }
  const wanted = new Set<string>()
  const released = new Set<string>()
  const ranks = new Map<PendingEdit, number>()

  for (const edit of edits) {
    const { action, entry, base, cid } = edit
    const theirs = held.get(entry.key)
    const upstream = cidOfEntry(theirs)
    const reason = isLive(entry) && refusalOf(entry.key, entry.bytes)
    if (upstream === cid) plan.done.push(edit)
    else if (upstream !== base) plan.conflicts.push(entry.key)
    else if (reason) plan.refused.push({ key: entry.key, reason })
    else {
      plan.writes.push(edit)
      plan[`${action}d`]++
      plan.points += POINTS[action]
      const [before, after] = [blobCids(theirs), blobCids(entry)]
      const lost = before.filter((blob) => !after.includes(blob))
      for (const blob of after) wanted.add(blob)
      for (const blob of lost) released.add(blob)
      // A blob that moves must reach its new record before it leaves the old, or the server deletes it.
      ranks.set(
        edit,
        action === 'delete'
          ? 3
          : lost.length === 0
            ? 0
            : after.some((blob) => !before.includes(blob))
              ? 1
              : 2,
      )
    }
  }
  plan.writes.sort((a, b) => ranks.get(a)! - ranks.get(b)!)

  if (wanted.size + released.size > 0) {
    const written = new Set(plan.writes.map(({ entry }) => entry.key))
    const users = new Map((await listBlobs(server)).map(({ cid, records }) => [cid, records]))
    plan.droppedBlobs = [...released].filter(
      (blob) => !wanted.has(blob) && users.get(blob)!.every((key) => written.has(key)),
    )
    plan.unknownBlobs = [...wanted].filter((blob) => !users.has(blob))
  }
  return plan
}

function blobCids(entry: RepoEntry | undefined): string[] {
  return isLive(entry) ? blobsOf(entry.bytes).map(({ cid }) => cid) : []
}

function refusalOf(key: string, bytes: Buffer): string | undefined {
  const json = toJson(bytes)
  if (typeof json !== 'string') return json.reason
  const record = JSON.parse(json) as Fields
  if (record.$type === undefined) return 'it has no $type, and the one that the PDS adds would change its CID'
  if (blobsOf(bytes).some(({ legacy }) => legacy)) return 'it refers to a blob in the legacy form'
  const reasons = recordProblems(splitKey(key)!, record, {}).reasons
  return reasons.length > 0 ? reasons.join('; ') : undefined
}
