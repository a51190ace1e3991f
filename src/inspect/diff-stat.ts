import type { Difference } from '../repo/change.js'
import { splitKey } from '../repo/keys.js'

export type DiffStat = { collection: string } & Record<Difference['action'], number>

/** How many differences of each kind each collection has. They must come in key order, as from `diff`. */
export async function diffStat(differences: AsyncIterable<Difference[]>): Promise<DiffStat[]> {
  const stats: DiffStat[] = []
  for await (const page of differences) {
    for (const { key, action } of page) {
      const { collection } = splitKey(key)!
      if (stats.at(-1)?.collection !== collection) {
        stats.push({ collection, create: 0, update: 0, delete: 0, missing: 0 })
      }
      stats[stats.length - 1][action]++
    }
  }
  return stats
}
