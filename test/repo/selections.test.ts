import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { checkSameAccount } from '../../src/repo/query/names.js'
import {
  deleteRecords,
  deleteWhere,
  diffChangeSet,
  diffPending,
  diffStat,
  dropNamespace,
  fieldPicker,
  importSource,
  infoOf,
  isProven,
  listNamespaces,
  openGaps,
  openKv,
  openSnapshot,
  patchWhere,
  putKey,
  queryRecords,
  readRecordList,
  RepoBase,
  restoreWhere,
} from '../../src/index.js'
import { carOf, DID, note, NOTE, notes } from '../support/cars.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { collect, memoryRepo, sandbox } from '../support/sandbox.js'

const COUNT = 1200

describe.for(['SQLite', 'Postgres'])('on %s', (backend) => {
  const skip = backend === 'Postgres' && lacking('Postgres', initdb)
  let postgres
  beforeAll(async () => {
    if (backend === 'Postgres' && !skip) postgres = await startPostgres()
  })
  afterAll(() => postgres?.stop())

  async function imported() {
    const kv = await openKv((await postgres?.createDatabase()) ?? sandbox().db)
    onTestFinished(() => kv.close())
    const repo = new RepoBase(kv)
    await importSource(repo, await openSnapshot(await carOf(notes(COUNT))))
    return repo
  }

  test.skipIf(skip)('records streams every match once, while the caller writes', async () => {
    const repo = await imported()
    const seen = []
    for await (const { collection, rkey, cid, record } of repo.records({ collection: NOTE, limit: 1100 })) {
      seen.push(record.text)
      if (seen.length % 100 === 0) await repo.deleteRecord(collection, rkey, { ifCid: cid })
    }
    expect(seen).toEqual(Array.from({ length: 1100 }, (_, number) => `note ${number}`))
    const match = ({ text }) => text.endsWith('00')
    const found = await collect(repo.records({ match, reverse: true }))
    expect(found.map(({ rkey }) => rkey).slice(0, 2)).toEqual(['n1100', 'n1000'])
    expect(found).toHaveLength(11)
  })

  test.skipIf(skip)('many pages are deleted by a list, reviewed and restored', async () => {
    const repo = await imported()
    const lines = Object.keys(notes(COUNT)).slice(1).reverse().join('\n')
    await deleteRecords(repo, readRecordList(Buffer.from(lines), 'the list'))
    await repo.read(async (view) => {
      expect(await diffStat(diffPending(view))).toMatchObject([{ collection: NOTE, delete: COUNT - 1 }])
      expect(await collect(diffChangeSet(view, 1))).toHaveLength(COUNT)
      expect((await collect(diffPending(view))).filter(({ forgotten }) => forgotten)).toEqual([])
      expect(await infoOf(view)).toMatchObject({ did: DID, records: 1, tombstones: COUNT - 1 })
    })
    expect(await restoreWhere(repo, { collection: NOTE, all: true })).toMatchObject({ created: COUNT - 1 })
    expect(await repo.read((view) => collect(diffPending(view)))).toEqual([])
  })

  test.skipIf(skip)('raw keys stay clear of the repo', async () => {
    const { kv } = await imported()
    await expect(putKey(kv, `${NOTE}/n0000`, 'x')).rejects.toMatchObject({ reason: 'repo_key' })
    await putKey(kv.namespace('cache'), `${NOTE}/n0000`, 'x')
    expect(await listNamespaces(kv)).toMatchObject([{ keys: 1 }, { keys: COUNT }])
    await dropNamespace(kv.namespace('cache'))
    expect(await listNamespaces(kv)).toMatchObject([{ namespace: 'default' }])
  })
})

test('functions choose and patch records, and never see an odd one', async () => {
  const repo = await memoryRepo()
  const odd = { [`${NOTE}/odd`]: Buffer.from([0x01]) }
  await importSource(repo, await openSnapshot(await carOf({ ...notes(3), ...odd })))
  const shout = ({ text }, { rkey }) => (rkey === 'n0' ? undefined : { text: text.toUpperCase() })
  expect(await patchWhere(repo, { collection: NOTE, all: true }, shout)).toMatchObject({
    updated: 2,
    skipped: [`${NOTE}/odd`],
  })
  expect(await repo.getRecord(NOTE, 'n1')).toEqual(note('NOTE 1'))

  const usage = { code: 'usage' }
  await expect(deleteWhere(repo, { collection: NOTE, match: async () => false })).rejects.toMatchObject(usage)
  await expect(patchWhere(repo, { collection: NOTE, all: true }, async () => ({}))).rejects.toThrow()
  await expect(deleteWhere(repo, { collection: NOTE, all: true, except: [] })).rejects.toThrow('no record')
  await deleteWhere(repo, { collection: NOTE, match: ({ text }) => text !== 'NOTE 2' })
  expect((await repo.listRecords()).map(({ rkey }) => rkey)).toEqual(['n2', 'odd'])
})

test('a path picks objects, elements, links and bytes', async () => {
  const repo = await memoryRepo()
  const link = 'bafkreiac36vqdydtpkpyvlo4bxtutszsnnr2drdzwqfxwxhgwz4scfxfpy'
  const list = [{ tags: ['x', 'y'] }, {}, { tags: ['z'] }]
  await repo.putRecord('c', 'a', { list, ref: { $link: link }, data: { $bytes: 'AQI' }, no: false })
  const fields = {
    list,
    'list.tags': ['x', 'y', 'z'],
    'list.2.tags.0': 'z',
    'list.other': [],
    'ref.$link': link,
    'data.$bytes': 'AQI',
    no: false,
    'no.deeper': null,
  }
  await repo.read(async (view) => {
    const [entry] = await collect(queryRecords(view))
    expect(fieldPicker(view, Object.keys(fields))(entry)).toEqual(Object.values(fields))
  })
})

test('an account is named by its DID, or in any case by its handle', () => {
  const head = { did: DID, handle: 'garden.example' }
  for (const account of [DID, 'Garden.Example', undefined]) checkSameAccount(head, account, 'it')
  for (const account of ['did:web:garden.example', 'other.example']) {
    expect(() => checkSameAccount(head, account, 'it')).toThrow(`belongs to ${account}`)
  }
})

test.for([{ untill: '2024' }, { dryRun: true }, { until: Date.now() }, { since: new Date() }])(
  'a selection with %o is refused',
  async (slip) => {
    const repo = await memoryRepo()
    await repo.putRecord(NOTE, 'a', note('a'))
    const refusal = { code: 'usage', message: expect.stringContaining(Object.keys(slip)[0]) }
    await expect(deleteWhere(repo, { collection: NOTE, grep: 'a', ...slip })).rejects.toMatchObject(refusal)
    expect(await repo.listRecords()).toHaveLength(1)
  },
)

test('isProven and openGaps answer for a repo as for its view', async () => {
  const car = await carOf(notes(50))
  const [whole, salvaged] = [await memoryRepo(), await memoryRepo()]
  await importSource(whole, await openSnapshot(car))
  await importSource(salvaged, await openSnapshot(car.subarray(0, -200), { salvage: true }))
  expect([await isProven(whole), await isProven(salvaged)]).toEqual([true, false])
  expect(await salvaged.read(openGaps)).not.toEqual([])
  expect(await openGaps(salvaged)).toEqual(await salvaged.read(openGaps))
})
