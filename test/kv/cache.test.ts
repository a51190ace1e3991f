import { expect, onTestFinished, test } from 'vitest'
import { openKv, RepoBase } from '../../src/index.js'
import { seeded } from '../support/random.js'
import { collect, manualClock, START } from '../support/sandbox.js'

async function cache(policy) {
  const clock = manualClock()
  const evictions = []
  const kv = await openKv(':memory:', {
    clock,
    access: new Map([['default', policy]]),
    onEvict: (_, cause) => evictions.push(cause),
  })
  onTestFinished(() => kv.close())
  return { kv, clock, evictions, keys: async () => (await collect(kv.scan())).map((entry) => entry.key) }
}

test('a read slides an expiry later, never earlier, and a scan does not', async () => {
  const { kv, clock } = await cache({ slideTtl: 100 })
  await Promise.all([
    kv.put('short', '', { ttl: 10 }),
    kv.put('long', '', { ttl: 500 }),
    kv.put('lasting', ''),
    kv.put('scanned', '', { ttl: 10 }),
  ])
  clock.advance(5)
  await kv.multiGet(['short', 'long', 'lasting'])
  await collect(kv.scan())
  expect(
    (await collect(kv.scan())).map(({ key, expiresAt }) => [key, expiresAt && expiresAt - START]),
  ).toEqual([
    ['lasting', null],
    ['long', 500],
    ['scanned', 10],
    ['short', 105],
  ])
})

test('without a policy a read changes nothing', async () => {
  const { kv } = await cache(undefined)
  await kv.put('k', '', { ttl: 10 })
  expect((await kv.get('k')).expiresAt).toBe(START + 10)
})

test('expired keys go first, and a put never evicts its own key', async () => {
  const { kv, clock, keys, evictions } = await cache({ capacity: 2 })
  await kv.put('cold', '')
  await kv.put('hot', '', { ttl: 5 })
  await kv.get('hot')
  clock.advance(5)
  await kv.put('b', '')
  await kv.multiGet(['cold', 'b', 'b'])
  await kv.get('cold')
  await kv.put('a', '')
  expect(await keys()).toEqual(['a', 'cold'])
  expect(evictions).toEqual(['ttl', 'capacity'])
})

test.for([1, 2, 3])('it evicts the key that the formula makes coldest (seed %i)', async (seed) => {
  const random = seeded(seed)
  const { kv, clock, keys } = await cache({ capacity: 8, halfLife: 50 })
  const model = new Map()
  const heat = ({ reads, time }) => reads * 2 ** (-(clock() - time) / 50)
  for (let step = 0; step < 600; step++) {
    clock.advance(1 + random.below(1000) / 97)
    const key = `k${random.below(14)}`
    if (random.chance(0.6)) {
      if (await kv.get(key)) model.set(key, { reads: model.get(key).reads + 1, time: clock() })
    } else {
      await kv.put(key, '')
      if (!model.has(key)) model.set(key, { reads: 0, time: clock() })
      const [[coldest] = []] = [...model]
        .filter(([other]) => other !== key)
        .sort(([, a], [, b]) => heat(a) - heat(b) || a.time - b.time)
      if (model.size > 8) model.delete(coldest)
    }
    if (random.chance(0.1)) expect(await keys()).toEqual([...model.keys()].sort())
  }
})

test('a repo refuses a namespace with a capacity', async () => {
  const { kv } = await cache({ capacity: 5 })
  expect(() => new RepoBase(kv)).toThrow(/would drop a repo's tombstones/)
})
