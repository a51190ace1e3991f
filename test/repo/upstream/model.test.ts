import { test } from 'vitest'
import { History } from './history.js'

const FIRST = Number(process.env.REPOBASE_FIRST_HISTORY ?? 0)
const COUNT = Number(process.env.REPOBASE_HISTORIES ?? 300)

test(`${COUNT} seeded histories of three replicas and a server hold every rule`, { timeout: 0 }, async () => {
  for (let seed = FIRST; seed < FIRST + COUNT; seed++) {
    const history = new History(seed)
    await history.run().catch((cause) => {
      throw new Error(`seed ${seed}: ${cause.message}\n${history.describe()}`, { cause })
    })
  }
})
