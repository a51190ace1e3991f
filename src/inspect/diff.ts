import { type Car, PREFETCH } from '../atproto/car/car.js'
import { type Difference, differencesIn, join } from '../repo/change.js'
import type { SortedEntries } from '../repo/sorted-entries.js'
import type { Source } from '../repo/source.js'
import { type CarContent, checkTree } from '../formats/car/check.js'
import { CarSource } from '../formats/car/source.js'

/** What turns `a` into `b`. A record that `b` lacks is `missing`, unless a tombstone or a complete CAR proves it deleted. */
export async function* diff(a: Source, b: Source): AsyncGenerator<Difference[]> {
  const [before, after] = (a instanceof CarSource && b instanceof CarSource && unsharedParts(a, b)) || [a, b]
  for await (const changes of join(before.pages(), after.pages())) {
    const differences = differencesIn(changes)
    for (const difference of differences) {
      if (!difference.after && b.signed !== 'complete') difference.action = 'missing'
    }
    if (differences.length > 0) yield differences
  }
}

/**
 * The records of two CARs outside the subtrees that both have, which need no walking or hashing.
 * Undefined if the files differ in any block that those records do not explain: one may be damaged.
 */
function unsharedParts(a: CarSource, b: CarSource): [SortedEntries, SortedEntries] | undefined {
  if (a.isChecked || b.isChecked) return undefined
  const [twinsOfA, twinsOfB] = findTwins(a.car, b.car)
  const walk = (source: CarSource, twins: Int32Array, skipped: number[]): CarContent | undefined => {
    const content = checkTree(source.car, source.commit, (block) => {
      const isShared = twins[block] >= 0
      if (isShared) skipped.push(block)
      return !isShared
    })
    const explained = twins.every((twin, block) => twin >= 0 || content.used[block])
    return explained && content.faults.length === 0 ? content : undefined
  }
  const skippedInA: number[] = []
  const skippedInB: number[] = []
  const first = walk(a, twinsOfA, skippedInA)
  const second = first && walk(b, twinsOfB, skippedInB)
  const same =
    skippedInA.length === skippedInB.length &&
    skippedInA.every((block, at) => twinsOfA[block] === skippedInB[at])
  return second && same ? [a.entriesOf(first), b.entriesOf(second)] : undefined
}

/** For each block of each file, the block of the other with the same CID and bytes, or -1. */
function findTwins(a: Car, b: Car): [Int32Array, Int32Array] {
  const ofA = b.index.findAll(a.cids, a.index)
  const ofB = new Int32Array(b.size).fill(-1)
  ofA.forEach((twin, block) => {
    if (block % PREFETCH === 0) {
      b.prefetch(ofA.subarray(block, block + PREFETCH).filter((other) => other >= 0))
    }
    if (
      twin >= 0 &&
      a.bytes.compare(b.bytes, b.cids[twin], b.ends[twin], a.cids[block], a.ends[block]) === 0
    ) {
      ofB[twin] = block
    } else ofA[block] = -1
  })
  return [ofA, ofB]
}
