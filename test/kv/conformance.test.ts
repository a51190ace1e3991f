import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { connectKv, LIMITS, openKv } from '../../src/index.js'
import { issueToken, serve } from '../../src/server/index.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { seeded } from '../support/random.js'
import { collect, manualClock, START, tempFolder } from '../support/sandbox.js'

const noPostgres = lacking('PostgreSQL', initdb)
let postgres
beforeAll(async () => void (postgres = noPostgres ? undefined : await startPostgres()))
afterAll(() => postgres?.stop())

const drivers = {
  memory: (clock) => openKv(':memory:', { clock }),
  // A cache keeps its keys in order in another way.
  cache: (clock) => openKv(':memory:', { clock, access: new Map([['default', { capacity: 1e6 }]]) }),
  sqlite: (clock) => openKv(join(tempFolder(), 'kv.db'), { clock }),
  postgres: async (clock) => openKv(await postgres.createDatabase(), { clock }),
  async remote(clock) {
    const server = await serve({ store: ':memory:', secret: 'secret', listen: '127.0.0.1:0', clock })
    onTestFinished(() => server.stop())
    return connectKv(server.address, {
      token: await issueToken('secret', { namespaces: ['*'], operations: ['*'] }, 1e12, START),
    })
  },
}

const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))
const keysOf = async (entries) => (await collect(await entries)).map((entry) => entry.key)
const refused = (promise, code) => expect(promise).rejects.toMatchObject({ code })

describe.for(Object.keys(drivers))('%s', (name) => {
  const it = test.skipIf(name === 'postgres' && noPostgres)
  async function open(...keys) {
    const clock = manualClock()
    const kv = await drivers[name](clock)
    onTestFinished(() => kv.close())
    await Promise.all(keys.map((key) => kv.put(key, key)))
    return { kv, clock }
  }

  it('keeps bytes, content type and metadata, and a put replaces all but the creation time', async () => {
    const { kv, clock } = await open()
    const value = Buffer.from([0, 255, 0, 1])
    const options = { ttl: 5000, contentType: 'a/b', metadata: { 'x"\\': '雨\u0001' } }
    const first = await kv.put('k', value, options)
    const expected = {
      key: 'k',
      value,
      contentType: 'a/b',
      metadata: options.metadata,
      createdAt: START,
      expiresAt: START + 5000,
      version: first.version,
    }
    expect(await kv.get('k')).toMatchObject(expected)
    expect(await collect(kv.scan())).toMatchObject([expected])
    clock.advance(10)
    expect(await kv.put('k', '')).toMatchObject({ createdAt: START, expiresAt: null })
    const [entry] = await collect(kv.scan())
    expect(entry).toMatchObject({
      value: Buffer.alloc(0),
      contentType: '',
      createdAt: START,
      expiresAt: null,
    })
    expect(entry.metadata).toEqual({})
  })

  test.skipIf(name === 'remote' || (name === 'postgres' && noPostgres))(
    'has a counter that puts and removals raise, and expiry does not',
    async () => {
      const { kv, clock } = await open()
      const counter = () => kv.read((transaction) => transaction.version())
      expect(await counter()).toBe(0)
      await kv.put('brief', '', { ttl: 5 })
      await kv.write(async (transaction) => {
        await transaction.put('k', '')
        expect(await transaction.version()).toBe(2)
        await transaction.delete('k')
        expect(await transaction.version()).toBe(3)
      })
      clock.advance(10)
      await kv.sweep()
      expect(await counter()).toBe(3)
      await kv.write((transaction) => transaction.clear())
      expect(await counter()).toBe(4)
    },
  )

  it('does not share memory with its caller', async () => {
    const { kv } = await open()
    const value = Buffer.from('abc')
    await kv.put('k', value)
    value.fill(0)
    ;(await kv.get('k')).value.fill(0)
    expect(String((await kv.get('k')).value)).toBe('abc')
  })

  it('never lets a stale version match again', async () => {
    const { kv, clock } = await open()
    const { version } = await kv.put('k', '1', { ifVersion: 0 })
    await refused(kv.put('k', '2', { ifVersion: 0 }), 'conflict')
    await refused(kv.delete('k', { ifVersion: version + 1 }), 'conflict')
    expect(await kv.delete('k', { ifVersion: version })).toBe(true)
    expect(await kv.delete('k')).toBe(false)
    const second = await kv.put('k', '3', { ttl: 1 })
    clock.advance(1)
    await refused(kv.put('k', '4', { ifVersion: second.version }), 'conflict')
    const third = await kv.put('k', '5', { ifVersion: 0 })
    expect(third).toMatchObject({ createdAt: START + 1 })
    expect(version < second.version && second.version < third.version).toBe(true)
  })

  it('lets exactly one of many racing creators win', async () => {
    const { kv } = await open()
    const results = await Promise.allSettled(
      Array.from({ length: 20 }, (_, n) => kv.put('k', `${n}`, { ifVersion: 0 })),
    )
    const winners = results.flatMap((result, n) => (result.status === 'fulfilled' ? `${n}` : []))
    expect(winners).toEqual([String((await kv.get('k')).value)])
  })

  const KEYS = [
    '%',
    'A',
    '_',
    'a',
    'a%',
    'a/b',
    'a_',
    'ab',
    'b',
    'é',
    '\ud7ff',
    '\ud7ffa',
    '\uffff',
    '😀',
    '\u{10ffff}',
    '\u{10ffff}x',
  ]
  it.for([
    [{}, KEYS],
    [{ prefix: 'a' }, ['a', 'a%', 'a/b', 'a_', 'ab']],
    [{ prefix: 'a%' }, ['a%']],
    [{ prefix: '_' }, ['_']],
    [{ prefix: '\ud7ff' }, ['\ud7ff', '\ud7ffa']],
    [{ prefix: '\u{10ffff}' }, ['\u{10ffff}', '\u{10ffff}x']],
    [{ prefix: 'a', startAfter: 'a/b' }, ['a_', 'ab']],
    [{ prefix: 'a', startAfter: 'A', limit: 2 }, ['a', 'a%']],
    [{ prefix: 'a', startAfter: 'b' }, []],
    [{ startAfter: '\ue000', limit: 2 }, ['\uffff', '😀']],
  ])('scans %j in the order of UTF-8 bytes', async ([options, expected]) => {
    const { kv } = await open(...KEYS.toReversed())
    expect(await keysOf(kv.scan(options))).toEqual(expected)
  })

  it('gives multiGet in order, without missing keys or repeats', async () => {
    const { kv } = await open('😀', '\uffff', 'a"\\', 'NULL')
    expect(await keysOf(kv.multiGet(['😀', 'none', 'a"\\', 'NULL', '\uffff', '😀']))).toEqual([
      'NULL',
      'a"\\',
      '\uffff',
      '😀',
    ])
    expect(await kv.multiGet([])).toEqual([])
  })

  it('scans across pages while being written to, and after a break', async () => {
    const keys = Array.from({ length: 1100 }, (_, n) => `k${1000 + n}`)
    const { kv } = await open(...keys)
    const seen = []
    for await (const { key } of kv.scan({ prefix: 'k' })) {
      if (seen.push(key) % 300 === 0) await kv.put(`a${key}`, '')
    }
    expect(seen).toEqual(keys)
    for await (const entry of kv.scan()) if (entry) break
    expect(await kv.delete('k1000')).toBe(true)
  })

  it('holds the largest value among small ones, and refuses what is past the limits', async () => {
    const { kv } = await open('a', 'c')
    await kv.put('b', Buffer.alloc(LIMITS.valueBytes, 7))
    expect((await collect(kv.scan())).map(({ value }) => [value.length, value.at(-1)])).toEqual([
      [1, 97],
      [LIMITS.valueBytes, 7],
      [1, 99],
    ])
    await kv.put('é'.repeat(512), '')
    await refused(kv.put('é'.repeat(513), ''), 'limit')
    await refused(kv.put('k', Buffer.alloc(LIMITS.valueBytes + 1)), 'limit')
    for (const key of ['', 'a\0', '\ud800']) await refused(kv.put(key, ''), 'invalid_input')
    await refused(kv.put('k', '', { ttl: -1 }), 'invalid_input')
    await refused(kv.get(''), 'invalid_input')
    expect(await kv.get('k')).toBeUndefined()
  })

  it.for([1, 2, 3])('behaves as a map with versions and expiry (seed %i)', async (seed) => {
    const random = seeded(seed)
    const { kv, clock } = await open()
    const model = new Map()
    const live = (key) => ((model.get(key)?.expiresAt ?? Infinity) > clock() ? model.get(key) : undefined)
    let highest = 0
    for (let step = 0; step < 300; step++) {
      const key = random.pick(KEYS)
      const ifVersion = random.pick([undefined, undefined, 0, model.get(key)?.version, 1])
      const holds = ifVersion === undefined || ifVersion === (live(key)?.version ?? 0)
      const roll = random.below(10)
      if (roll < 6 && !holds) {
        await refused(roll < 4 ? kv.put(key, '', { ifVersion }) : kv.delete(key, { ifVersion }), 'conflict')
      } else if (roll < 4) {
        const [value, ttl] = [Buffer.from(random.text(random.below(9))), random.pick([0, 5, 20])]
        const { version } = await kv.put(key, value, { ifVersion, ttl })
        expect(version).toBeGreaterThan(highest)
        model.set(key, {
          key,
          value,
          version: (highest = version),
          createdAt: live(key)?.createdAt ?? clock(),
          expiresAt: ttl ? clock() + ttl : null,
        })
      } else if (roll < 6) {
        expect(await kv.delete(key, { ifVersion })).toBe(live(key) !== undefined)
        model.delete(key)
      } else if (roll < 8) {
        clock.advance(random.below(6))
        if (random.chance(0.3)) await kv.sweep?.()
        expect((await kv.get(key))?.version).toBe(live(key)?.version)
      } else {
        const prefix = random.pick(['', 'a'])
        const expected = [...model.keys()]
          .filter((other) => other.startsWith(prefix) && byBytes(other, key) > 0)
          .sort(byBytes)
        expect(await collect(kv.scan({ prefix, startAfter: key }))).toMatchObject(
          expected.map(live).filter(Boolean),
        )
      }
    }
  })

  if (name === 'remote') return

  it('scans in reverse', async () => {
    const { kv } = await open(...KEYS)
    expect(await keysOf(kv.scan({ reverse: true }))).toEqual(KEYS.toReversed())
    expect(await keysOf(kv.scan({ reverse: true, prefix: 'a', startAfter: 'a_', limit: 2 }))).toEqual([
      'a/b',
      'a%',
    ])
    expect(await keysOf(kv.scan({ reverse: true, prefix: 'a' }))).toEqual(['ab', 'a_', 'a/b', 'a%', 'a'])
  })

  it('keeps namespaces and tenants apart, and their versions through a clear', async () => {
    const { kv } = await open('k')
    const [other, tenant] = [kv.namespace('other'), kv.namespace('default', 'acme')]
    expect(await tenant.get('k')).toBeUndefined()
    const { version } = await other.put('k', 'x')
    await tenant.put('k', 'y')
    await other.write((transaction) => transaction.clear())
    expect((await kv.namespaces()).map(({ name, tenant }) => [name, tenant])).toEqual([
      ['default', 'acme'],
      ['default', undefined],
    ])
    expect((await other.put('k', 'z')).version).toBeGreaterThan(version)
    expect(() => kv.namespace('acme/default')).toThrow(/cannot be empty or hold/)
  })

  it('sweeps in bounded batches', async () => {
    const { kv, clock } = await open('stays')
    await Promise.all(Array.from({ length: 700 }, (_, n) => kv.put(`k${n}`, '', { ttl: 10 })))
    expect(await kv.sweep()).toBe(0)
    clock.advance(10)
    expect([await kv.sweep(3), await kv.sweep(), await kv.sweep()]).toEqual([3, 697, 0])
    expect(await keysOf(kv.scan())).toEqual(['stays'])
  })

  it('rolls a transaction back whole, without the put that was made beside it', async () => {
    const { kv } = await open('old')
    let beside
    const failing = kv.write(async (transaction) => {
      await transaction.put('new', '')
      await transaction.delete('old')
      beside = kv.put('beside', '')
      expect(await keysOf(transaction.scan())).toEqual(['new'])
      expect(await keysOf(kv.scan())).toEqual(['old'])
      throw new Error('on purpose')
    })
    await expect(failing).rejects.toThrow('on purpose')
    await beside
    expect(await keysOf(kv.scan())).toEqual(['beside', 'old'])
  })

  it('writes pages whose entries differ, over old ones', async () => {
    const { kv } = await open('k1100')
    const writes = Array.from({ length: 290 }, (_, n) => ({
      key: `k${1000 + n}`,
      value: Buffer.from(`${n}`),
      contentType: `t${n % 2}`,
      metadata: { n: `${n}` },
      expiresAt: n % 3 ? null : START + n + 1,
    }))
    const first = await kv.write((transaction) => transaction.putMany(writes))
    expect(await collect(kv.scan())).toMatchObject(
      writes.map((write, n) => ({ ...write, version: first + n })),
    )
  })

  it('holds a read transaction still, and refuses its use afterwards', async () => {
    const { kv, clock } = await open('a')
    await kv.put('brief', '', { ttl: 5 })
    const over = await kv.read(async (view) => {
      await kv.put('b', '')
      await kv.delete('a')
      clock.advance(10)
      expect(await keysOf(view.scan())).toEqual(['a', 'brief'])
      return view
    })
    await refused(over.get('a'), 'usage')
  })

  it('finishes writes under way when it closes', async () => {
    const { kv } = await open()
    const put = kv.put('k', '')
    await kv.close()
    expect(await put).toMatchObject({ version: 1 })
    await refused(kv.get('k'), 'usage')
  })
})
