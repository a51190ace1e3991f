import { describe, expect, onTestFinished, test } from 'vitest'
import {
  connectKv,
  isTombstone,
  pendingEdits,
  recordKey,
  RepoBase,
  splitKey,
  TOMBSTONE,
} from '../../src/index.js'
import { issueToken, serve } from '../../src/server/index.js'
import { DID, note, NOTE } from '../support/cars.js'
import { collect, memoryRepo } from '../support/sandbox.js'

function stateBase(values = new Map()) {
  return {
    values,
    set: async (key, value) => void values.set(key, value),
    del: async (key) => void values.delete(key),
    get: async (key) => values.get(key) ?? null,
    list: async (prefix) => Object.fromEntries([...values].filter(([key]) => key.startsWith(prefix))),
  }
}

async function remoteKv() {
  const server = await serve({ store: ':memory:', secret: 's', listen: '127.0.0.1:0' })
  const kv = await connectKv(server.address, {
    token: await issueToken('s', { namespaces: ['*'], operations: ['*'] }, 1e6),
  })
  onTestFinished(() => kv.close().then(server.stop))
  return kv
}

const repos = {
  'a KV': memoryRepo,
  'a server': async () => new RepoBase(await remoteKv()),
  'an injected object': async () => new RepoBase(stateBase()),
}

describe.for(Object.keys(repos))('over %s', (name) => {
  test('records are put, listed in order, and deleted', async () => {
    const repo = await repos[name]()
    expect(await repo.putRecord('posts', 'b', { n: 1.5 })).toEqual({ collection: 'posts', rkey: 'b' })
    await repo.putRecord('posts', 'a', { bytes: Uint8Array.of(1), gone: undefined })
    await repo.putRecord('postscript', 'a', {})
    expect(await repo.listRecords('posts')).toEqual([
      { collection: 'posts', rkey: 'a', record: { bytes: { $bytes: 'AQ' } } },
      { collection: 'posts', rkey: 'b', record: { n: 1.5 } },
    ])
    expect(await repo.deleteRecord('posts', 'a')).toEqual({ collection: 'posts', rkey: 'a' })
    await repo.deleteRecord('posts', 'never')
    expect([await repo.getRecord('posts', 'a'), await repo.getRecord('posts', 'none')]).toEqual([null, null])
    expect([(await repo.getEntry('posts', 'never')).bytes, await repo.getEntry('posts', 'none')]).toEqual([
      null,
      undefined,
    ])
    expect(await repo.snapshot()).toStrictEqual({ posts: { b: { n: 1.5 } }, postscript: { a: {} } })
  })

  test('what would be a silent delete or a hidden write is refused', async () => {
    const repo = await repos[name]()
    for (const record of [[], null, 'text', { $deleted: true }, new Date()]) {
      await expect(repo.putRecord(NOTE, 'a', record)).rejects.toMatchObject({ code: 'invalid_record' })
    }
    for (const [collection, rkey] of [
      ['__commit__', 'a'],
      ['a/b', 'c'],
      ['a', 'b/c'],
      ['', 'a'],
      ['a', ''],
      ['a', undefined],
    ]) {
      await expect(repo.putRecord(collection, rkey, {})).rejects.toMatchObject({ code: 'invalid_input' })
      await expect(repo.deleteRecord(collection, rkey)).rejects.toMatchObject({ code: 'invalid_input' })
    }
    expect(await repo.listRecords()).toEqual([])
  })

  test('a snapshot keeps the names that Object has', async () => {
    const repo = await repos[name]()
    await repo.putRecord('constructor', '__proto__', { a: 1 })
    await repo.putRecord('constructor', 'leak', { a: 2 })
    expect(JSON.stringify(await repo.snapshot())).toBe('{"constructor":{"__proto__":{"a":1},"leak":{"a":2}}}')
    expect(Object.leak).toBeUndefined()
  })
})

test('keys split at the first slash, unless they are reserved', () => {
  expect(splitKey(recordKey('a', 'b'))).toEqual({ collection: 'a', rkey: 'b' })
  expect(['__lease__', 'plain', '__commit__/1'].map(splitKey)).toEqual([null, null, null])
  expect([TOMBSTONE, { $deleted: 1 }, null].map(isTombstone)).toEqual([true, false, false])
  expect(() => new RepoBase({})).toThrow(/set, del, get and list/)
})

test('an injected object holds plain values, and is judged by them', async () => {
  const base = stateBase(
    new Map([
      ['__members__', ['x']],
      ['__commit__/1', {}],
      ['a/odd', 7],
      ['a/gone', { $deleted: true }],
    ]),
  )
  const repo = new RepoBase(base, { did: DID })
  await repo.putRecord('a', 'b', { n: 1 })
  await repo.deleteRecord('a', 'c')
  expect([repo.did, base.values.get('a/b'), base.values.get('a/c')]).toEqual([DID, { n: 1 }, TOMBSTONE])
  expect(await repo.listRecords(null, { now: true })).toMatchObject([
    { rkey: 'b' },
    { rkey: 'odd', record: { $reason: 'it is not an object' } },
  ])
  base.listNow = () => ({ 'a/now': {} })
  expect(await repo.listRecords('a', { now: true })).toMatchObject([{ rkey: 'now' }])
  expect(await repo.listRecords('a')).toHaveLength(2)
})

test('what needs transactions is unsupported without them, and not imitated', async () => {
  const write = { action: 'put', collection: NOTE, rkey: 'a', record: {} }
  const injected = new RepoBase(stateBase())
  for (const repo of [injected, new RepoBase(await remoteKv())]) {
    await expect(repo.apply([write, { ...write, rkey: 'b' }])).rejects.toMatchObject({ code: 'unsupported' })
    await expect(repo.read(pendingEdits)).rejects.toMatchObject({ code: 'unsupported' })
  }
  for (const options of [{ ttl: 5 }, { ifAbsent: true }, { ifVersion: 0 }]) {
    await expect(injected.putRecord(NOTE, 'a', {}, options)).rejects.toMatchObject({ code: 'unsupported' })
  }
})

test('over a server, racing conditional writes lose no update', async () => {
  const repo = new RepoBase(await remoteKv())
  await repo.putRecord(NOTE, 'count', { n: 0 })
  const increment = async () => {
    const { version } = await repo.getEntry(NOTE, 'count')
    const { n } = await repo.getRecord(NOTE, 'count')
    await repo
      .putRecord(NOTE, 'count', { n: n + 1 }, { ifVersion: version })
      .catch((error) => (error.code === 'conflict' ? increment() : Promise.reject(error)))
  }
  await Promise.all(Array.from({ length: 8 }, increment))
  expect(await repo.getRecord(NOTE, 'count')).toEqual({ n: 8 })
})

test('a plain entry is not a record, and a repo keeps its DID', async () => {
  const { kv } = await memoryRepo()
  await kv.put(`${NOTE}/plain`, '{"$deleted":true}')
  await new RepoBase(kv, { did: DID }).putRecord(NOTE, 'a', note('a'))
  const repo = new RepoBase(kv)
  expect(await repo.read((view) => collect(view.pages()))).toMatchObject([{ key: `${NOTE}/a` }])
  expect(repo.did).toBe(DID)
  await expect(
    new RepoBase(kv, { did: 'did:web:other.example' }).putRecord(NOTE, 'b', {}),
  ).rejects.toMatchObject({ code: 'conflict' })
})
