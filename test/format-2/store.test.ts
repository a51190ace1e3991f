// store.db was written by release 2.0.0, on the first day of 2025 by its clock. It never changes.
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { carOf, DID, note, NOTE, notes, rev, signer } from '../support/cars.js'
import { thaw } from '../support/frozen-store.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

const noPostgres = lacking('PostgreSQL', initdb)
let postgres
beforeAll(async () => void (postgres = noPostgres ? undefined : await startPostgres()))
afterAll(() => postgres?.stop())

/** The upstream has a key that is high enough to start a section of the outline. */
const UPSTREAM = { ...notes(3), [`${NOTE}/a178`]: note('high') }

describe.for(Object.keys(thaw))('a store of format 2 in %s', (name) => {
  const it = test.skipIf(name === 'postgres' && noPostgres)

  async function thawed() {
    const box = sandbox()
    return { box, store: await thaw[name](box, import.meta.url, postgres) }
  }

  it('reads whole, with no write', async () => {
    const { box, store } = await thawed()
    const before = await store.content()
    expect(await box.json('info')).toMatchObject({ did: DID, rev: rev(2), proven: true, blobsHeld: 1 })
    expect(await box.json('list')).toMatchObject([
      { rkey: 'a178', record: note('high') },
      { rkey: 'n0', record: note('edited') },
      { rkey: 'n2', record: note('note 2') },
      { rkey: 'n3', expiresAt: new Date(box.clock() + 3_600_000).toISOString() },
    ])
    expect(await box.json('diff')).toMatchObject([
      {
        action: 'update',
        rkey: 'n0',
        changes: expect.arrayContaining([{ path: 'text', old: 'note 0', new: 'edited' }]),
      },
      { action: 'delete', rkey: 'n1' },
    ])
    const [{ cid }] = await box.json('blobs')
    expect(await box.ok('blob', 'get', cid)).toBe('some bytes')
    expect(await box.json('verify', '--key', signer.didKey)).toMatchObject({ ok: true, signature: 'valid' })
    expect(await box.json('log')).toHaveLength(7)
    expect(await box.json('kv', 'get', 'bytes', '-n', 'cache', '--tenant', 'acme')).toMatchObject({
      value: 'AP8=',
      contentType: 'a/b',
      metadata: { by: 'acme' },
    })
    expect(await box.json('info', '-n', 'salvaged')).toMatchObject({ records: 2, gaps: 1, proven: false })
    expect([await store.content(), await store.format()]).toEqual([before, 2])
  })

  it('undoes its history', async () => {
    const { box } = await thawed()
    for (let times = 0; times < 4; times++) await box.ok('undo', '--yes')
    expect(await box.cids()).toEqual(await box.cids('--db', box.write('first.car', await carOf(notes(4)))))
  })

  it('completes a CAR by its outline', async () => {
    const { box } = await thawed()
    const alter = (blocks) => blocks.filter((block) => !block.includes('note '))
    const newer = { ...UPSTREAM, [`${NOTE}/a178`]: note('rewritten') }
    const since = box.write('since.car', await carOf(newer, { revision: 3, alter }))
    expect(await box.json('import', since)).toEqual({ created: 0, updated: 1, deleted: 0 })
    expect(await box.json('info')).toMatchObject({ rev: rev(3), proven: true })
  })

  it('lets an undone edit give way in a merge', async () => {
    const { box } = await thawed()
    const newer = { ...UPSTREAM, [`${NOTE}/undone`]: note('made upstream') }
    await box.ok('merge', box.write('newer.car', await carOf(newer, { revision: 3 })))
    expect(await box.json('get', NOTE, 'undone')).toEqual(note('made upstream'))
  })
})
