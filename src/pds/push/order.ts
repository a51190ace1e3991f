// A PDS deletes a blob as soon as a batch leaves no record naming it. So a write that gives up the last
// reference to a blob that another write wants must come after that write, or in the same batch.

/** A write, by the blobs that its record starts and stops naming. */
export interface Move {
  gains: readonly string[]
  loses: readonly string[]
}

/** A wanted blob that only writes hold on to. */
interface Handover<Write> {
  holders: Set<Write>
  taker: Write
}

/**
 * Puts writes in an order that may be cut into batches between any two groups. A group has one write,
 * or several that trade blobs in a circle. `isKept` tells a blob that outlasts these writes anyway.
 */
export function orderMoves<Write extends Move>(
  writes: readonly Write[],
  isKept: (blob: string) => boolean,
): Write[][] {
  const handovers = findHandovers(writes, isKept)
  const groups: Write[][] = []
  const left = new Set(writes)

  /** The writes that `group` cannot go without. */
  const takersFor = (group: ReadonlySet<Write>): Write[] =>
    [...group]
      .flatMap(({ loses }) => loses.flatMap((blob) => handovers.get(blob) ?? []))
      .filter(({ holders, taker }) => !group.has(taker) && isSubset(holders, group))
      .map(({ taker }) => taker)

  const send = (group: Write[]): void => {
    groups.push(group)
    for (const write of group) {
      left.delete(write)
      for (const blob of write.gains) handovers.delete(blob)
      for (const blob of write.loses) handovers.get(blob)?.holders.delete(write)
    }
  }

  /** Follows who waits for whom, and sends the far end first. */
  const sendAfterItsTakers = (first: Write): void => {
    const trail = [first]
    const waiting = new Set(trail)
    while (trail.length > 0) {
      const write = trail[trail.length - 1]
      const taker = left.has(write) ? takersFor(new Set([write])).at(0) : undefined
      if (!taker) {
        if (left.has(write)) send([write])
        waiting.delete(trail.pop()!)
      } else if (waiting.has(taker)) {
        send(completed(new Set(trail.slice(trail.indexOf(taker)))))
      } else {
        trail.push(taker)
        waiting.add(taker)
      }
    }
  }

  const completed = (circle: Set<Write>): Write[] => {
    for (let takers = takersFor(circle); takers.length > 0; takers = takersFor(circle)) {
      for (const taker of takers) circle.add(taker)
    }
    return [...circle]
  }

  // Writes that give up nothing go first: each may break a circle.
  for (const write of writes) if (write.loses.length === 0) send([write])
  for (const write of left) sendAfterItsTakers(write)
  return groups
}

function findHandovers<Write extends Move>(
  writes: readonly Write[],
  isKept: (blob: string) => boolean,
): Map<string, Handover<Write>> {
  const handovers = new Map<string, Handover<Write>>()
  for (const taker of writes) {
    for (const blob of taker.gains) if (!isKept(blob)) handovers.set(blob, { holders: new Set(), taker })
  }
  for (const write of writes) {
    for (const blob of write.loses) handovers.get(blob)?.holders.add(write)
  }
  return handovers
}

function isSubset<Item>(part: ReadonlySet<Item>, whole: ReadonlySet<Item>): boolean {
  return part.size <= whole.size && [...part].every((item) => whole.has(item))
}
