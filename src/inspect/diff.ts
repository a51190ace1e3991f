import { unsharedParts } from '../formats/car/unshared.js'
import { type Difference, differencesIn, join } from '../repo/change.js'
import type { Source } from '../repo/source.js'

/** What turns `a` into `b`. A record that `b` lacks is `missing`, unless a tombstone or a complete CAR proves it deleted. */
export async function* diff(a: Source, b: Source): AsyncGenerator<Difference[]> {
  const [before, after] = unsharedParts(a, b) ?? [a.pages(), b.pages()]
  for await (const changes of join(before, after)) {
    const differences = differencesIn(changes)
    for (const difference of differences) {
      if (!difference.after && b.signed !== 'complete') difference.action = 'missing'
    }
    if (differences.length > 0) yield differences
  }
}
