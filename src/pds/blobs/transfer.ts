// What downloads and uploads of blobs share.

import { hasCode, type RepobaseError } from '../../base/errors.js'
import { counted, firstFew, grouped } from '../../base/wording.js'
import { LostAnswer, type Network, Refusal } from '../http.js'

export interface BlobFailure {
  cid: string
  /** The keys of the records that name it. */
  records: string[]
  reason: string
}

export interface BlobTransfer {
  /** How many went through, or in a dry run would be tried. */
  transferred: number
  failed: BlobFailure[]
}

export function describeFailure({ cid, records, reason }: BlobFailure): string {
  return `${cid} of ${firstFew(records)}: ${reason}`
}

/**
 * After this many blobs in a row without an answer, it is the server that is at fault. Those that it
 * answers badly do not count: every later run meets them in a row, and would never get past them.
 */
const MOST_UNANSWERED = 24

/** A 500 is the server's own word on one request, where a 502, 503 or 504 says that it is down. */
function isSilence(error: unknown): boolean {
  return error instanceof LostAnswer && !(error.cause instanceof Refusal && error.cause.status === 500)
}

interface Pace {
  atOnce: number
  /** For the progress, such as "Fetching". */
  verb: string
}

/**
 * Moves several blobs at once, and starts none that the rate limit has no room for; `move` passes on the
 * headers of its answer. Returns the errors that concern one blob alone, in the order of the blobs. Any
 * other is thrown, once the moves under way are done.
 */
export async function transferEach<Blob>(
  network: Network,
  blobs: readonly Blob[],
  { atOnce, verb }: Pace,
  move: (blob: Blob, onHeaders: (headers: Headers) => void) => Promise<void>,
): Promise<[Blob, RepobaseError][]> {
  const running = new Set<Promise<void>>()
  const failures = new Map<Blob, RepobaseError>()
  const fatal: unknown[] = []
  let limits = new Headers()
  let unanswered = 0
  let done = 0

  async function attempt(blob: Blob): Promise<void> {
    let answer: Headers | undefined
    try {
      await network.retrying(() => move(blob, (headers) => (limits = answer = headers)))
      unanswered = 0
    } catch (error) {
      unanswered = !answer && isSilence(error) ? unanswered + 1 : 0
      const isOfThisBlob = hasCode(error, 'network', 'limit', 'damaged', 'not_found')
      if (isOfThisBlob && unanswered < MOST_UNANSWERED) failures.set(blob, error)
      else fatal.push(error)
    }
    done++
    network.options.onProgress?.(`${verb}: ${grouped(done)} of ${counted(blobs.length, 'blob')}`)
  }

  const room = (): number => Math.min(atOnce, Number(limits.get('ratelimit-remaining') ?? Infinity))
  for (const blob of blobs) {
    while (running.size > 0 && running.size >= room()) await Promise.race(running)
    if (fatal.length > 0) break
    if (room() <= 0) {
      await network.waitForReset(limits)
      limits = new Headers()
    }
    const moving = attempt(blob).finally(() => running.delete(moving))
    running.add(moving)
  }
  await Promise.all(running)
  if (fatal.length > 0) throw fatal[0]
  return blobs.filter((blob) => failures.has(blob)).map((blob) => [blob, failures.get(blob)!])
}
