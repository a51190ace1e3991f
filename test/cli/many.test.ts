import { existsSync } from 'node:fs'
import { gzipSync } from 'node:zlib'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { countBy, listRepos, openKv } from '../../src/index.js'
import { carOf, note, NOTE, notes, rev } from '../support/cars.js'
import { commitBetween, frameOf } from '../support/frames.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

const [ANN, BOB] = ['a', 'b'].map((letter) => `did:plc:${letter.repeat(24)}`)
const lines = (rows) => rows.map((row) => JSON.stringify(row)).join('\n')
const event = (did, rkey, record = note(rkey)) => ({
  did,
  kind: 'commit',
  commit: { rev: rev(5), operation: 'create', collection: NOTE, rkey, record },
})

async function withCars(settings) {
  const box = sandbox(settings)
  box.write('cars/1.car', await carOf(notes(3), { did: BOB }))
  box.write('cars/2.CAR', await carOf(notes(2), { did: ANN }))
  return { ...box, cars: box.path('cars') }
}

async function rowsOf(box, status, ...args) {
  const result = await box.cli('--json', ...args)
  expect(result.status, result.err).toBe(status)
  return { rows: JSON.parse(result.out), err: result.err }
}

test('with --did, no CAR of another account is taken', async () => {
  const box = await withCars()
  const { rows } = await rowsOf(box, 1, 'import', '--each', box.cars, '--did', ANN)
  expect(rows).toMatchObject([{ error: { code: 'conflict' } }, { did: ANN, created: 2 }])
  expect(await box.json('count', '-A')).toEqual([{ did: ANN, count: 2 }])
})

test('what a salvage passes over in one account of a capture is named', async () => {
  const box = sandbox()
  const capture = box.write(
    'capture',
    lines([event(ANN, 'a'), event(BOB, 'b'), event(BOB, 'c', 'no record')]),
  )
  for (const command of [
    ['import', '--each', capture],
    ['count', '-A', '--db', capture],
  ]) {
    const { status, err } = await box.cli(...command, '--salvage')
    expect([status, err]).toEqual([0, expect.stringMatching(`${BOB}.*salvaged 1 record\n  line 3: `)])
  }
})

test('an account with an unreadable frame fails, although an earlier commit is whole', async () => {
  const box = sandbox()
  const bodies = [
    await commitBetween({}, notes(1), 1, ANN),
    { ...(await commitBetween(notes(1), notes(2), 2, ANN)), tooBig: true },
    await commitBetween({}, notes(1), 1, BOB),
  ]
  const capture = box.write('capture', Buffer.concat(bodies.map((body) => frameOf('#commit', body))))
  expect((await rowsOf(box, 1, 'import', '--each', capture)).rows).toMatchObject([
    { did: ANN, error: { message: expect.stringMatching(/seq 2.*too big/) } },
    { did: BOB, created: 1 },
  ])
})

test('an older export after a newer CAR brings no deleted record back', async () => {
  const box = sandbox()
  const newer = box.write('newer.car', await carOf(notes(2), { did: ANN, revision: 2 }))
  const older = box.write('older.car', await carOf(notes(3), { did: ANN, revision: 1 }))
  await box.ok('export', box.path('older.ndjson'), '--db', older)
  const { rows } = await rowsOf(box, 1, 'import', '--each', newer, box.path('older.ndjson'))
  expect(rows).toMatchObject([{ created: 2 }, { error: { message: expect.stringContaining('is older') } }])
  expect(await box.json('status', '-n', ANN)).toEqual([])
})

test('verify and info give a row for each file of a folder, and a bad one stops no other', async () => {
  const box = await withCars()
  box.write('cars/0.car', '<html>')
  box.write('cars/10.car', await carOf(notes(2), { alter: (blocks) => blocks.slice(0, -1) }))
  box.write('cars/3.car.gz', '')
  const { rows, err } = await rowsOf(box, 1, 'verify', box.cars)
  expect(rows).toMatchObject([
    { name: box.path('cars/0.car'), ok: false, error: { message: expect.stringContaining('0.car') } },
    { did: BOB, ok: true, records: 3 },
    { ok: false, problems: [{ kind: 'missing', place: `${NOTE}/n1` }] },
    { did: ANN, ok: true, records: 2 },
  ])
  expect(err).toMatch(/3\.car\.gz[^]*0\.car[^]*10\.car: com.example.note\/n1[^]*2 failed: 4 repos/)
  const info = await rowsOf(box, 1, 'info', box.cars)
  expect(info.rows.map(({ records, error }) => records ?? error.code)).toEqual([
    expect.any(String),
    3,
    'damaged',
    2,
  ])
})

test('a file of a folder that is no CAR is named for what it is', async () => {
  const box = await withCars()
  box.write('cars/packed.car', gzipSync(await carOf(notes(1))))
  expect((await rowsOf(box, 1, 'verify', box.cars)).err).toMatch(/packed\.car.*gzip/)
})

test('a command for one repo that is given many says how to go on', async () => {
  const box = await withCars()
  expect(await box.fails(2, 'list', '--db', box.cars)).toContain('-A')
  await box.ok('import', '--each', box.cars)
  expect(await box.fails(5, 'list')).toContain('-A')
})

test('several sources come in order of name, and one alone is still an object', async () => {
  const box = await withCars()
  const [first, second] = [box.path('cars/1.car'), box.path('cars/2.CAR')]
  expect(await box.json('verify', second, first)).toMatchObject([{ name: first }, { name: second }])
  expect(await box.json('verify', first)).toMatchObject({ ok: true, records: 3 })
  await box.ok('export', box.path('folder'), '--as', 'dir', '--db', first)
  box.write('folder/stray.car', '')
  expect(await box.json('info', box.path('folder'))).toMatchObject({ kind: 'dir', records: 3 })
})

test('two inputs with one DID end at the later rev, and neither overwrites the other without one', async () => {
  const box = sandbox()
  const older = box.write('older.car', await carOf({ [`${NOTE}/a`]: note('old') }, { did: ANN }))
  const newer = box.write('newer.car', await carOf({ [`${NOTE}/a`]: note('new') }, { did: ANN, revision: 2 }))
  const fork = box.write('fork.car', await carOf({}, { did: ANN, revision: 2 }))
  const row = (rkey, text) => lines([{ did: ANN, collection: NOTE, rkey, record: note(text) }])
  const [clash, more] = [
    box.write('clash.ndjson', row('a', 'other')),
    box.write('more.ndjson', row('b', 'more')),
  ]
  const { rows } = await rowsOf(box, 1, 'import', '--each', newer, older, fork, clash, more)
  expect(rows.map(({ error }) => error?.code)).toEqual([
    undefined,
    'conflict',
    'conflict',
    'conflict',
    undefined,
  ])
  expect(await box.ok('list', '-n', ANN, '--fields', 'text')).toBe(`${NOTE}\ta\tnew\n${NOTE}\tb\tmore\n`)

  const db = ['--db', box.path('other.db')]
  await box.ok('import', '--each', older, newer, ...db)
  expect(await box.ok('list', '-n', ANN, '--fields', 'text', ...db)).toBe(`${NOTE}\ta\tnew\n`)
})

test('a dry run makes no store, and flags that are for one repo are refused', async () => {
  const box = await withCars()
  expect(await box.json('import', '--each', box.cars, '--dry-run')).toMatchObject([
    { created: 3 },
    { created: 2 },
  ])
  expect(await box.fails(2, 'import', box.cars)).toContain('--each')
  await box.fails(2, 'import', '--each', box.cars, '--replace')
  await box.fails(2, 'import', '--each', box.cars, '-n', 'one')
  await box.fails(2, 'list', '-A', '--after', 'x')
  await box.fails(2, 'verify', '-A', box.cars)
  await box.fails(2, 'verify', box.cars, '--key', 'did:key:none')
  await box.fails(5, 'list', '-A')
  expect(existsSync(box.db)).toBe(false)
})

test('-A reads a folder of CARs without an import', async () => {
  const box = await withCars()
  expect(await box.ok('count', '-A', '--db', box.cars)).toBe(`${BOB}\t3\n${ANN}\t2\n`)
})

for (const engine of ['SQLite', 'Postgres']) {
  describe.skipIf(engine === 'Postgres' && lacking('PostgreSQL', initdb))(`on ${engine}`, () => {
    let postgres
    beforeAll(async () => void (postgres = engine === 'Postgres' ? await startPostgres() : undefined))
    afterAll(() => postgres?.stop())
    const desk = async () => withCars(postgres && { REPOBASE_DB: await postgres.createDatabase() })

    test('each account of a capture is a change set in its own namespace', async () => {
      const box = await desk()
      const broken = event('did:web:broken.example', 'x', 'no record')
      const stdin = lines([event(BOB, 'x'), broken, event(ANN, 'y'), event(BOB, 'z')])
      const { rows, err } = await rowsOf(box, 1, 'import', '--each', '-', { stdin })
      expect(rows).toMatchObject([{ did: ANN, created: 1 }, { did: BOB, created: 2 }, { error: {} }])
      expect(err).toMatch(/did:web:broken.example.*line 2/)
      expect(await box.json('log', '-n', BOB)).toMatchObject([{ kind: 'import', created: 2 }])
      await box.ok('undo', '-n', BOB, '--yes')
      expect(await box.ok('list', '-A', '--fields', 'text')).toBe(`${ANN}\t${NOTE}\ty\ty\n`)
    })

    test("-A covers the store's repos, and no plain keys or tenants", async () => {
      const box = await desk()
      await box.ok('import', '--each', box.cars)
      await box.ok('kv', 'put', 'colour', 'green', '-n', 'settings')
      await box.ok('import', '--each', box.path('cars/1.car'), '--tenant', 'guest')

      const listed = async (...args) =>
        (await box.json('list', '-A', ...args)).map(({ did, rkey }) => [did, rkey])
      expect(await listed('note', '--limit', '3')).toEqual([
        [ANN, 'n0'],
        [ANN, 'n1'],
        [BOB, 'n0'],
      ])
      expect(await listed('--limit', '1', '--reverse')).toEqual([[BOB, 'n2']])
      const stdin = `at://${BOB}/${NOTE}/n0`
      expect(await listed('--grep', 'note 0', '--except', '-', { stdin })).toEqual([[ANN, 'n0']])
      expect(await box.json('list', '-A', '--count')).toEqual({ count: 5 })
      expect(await box.json('list', '-A', '--count', '--limit', '4')).toEqual({ count: 4 })
      expect(await box.json('list', '-A', '--fields', 'did', '--limit', '1')).toMatchObject([
        { did: ANN, 'record.did': null },
      ])
      expect((await box.cli('list', '-A', 'noet')).err).toBe(
        `Note: no record has the collection "noet"; did you mean ${NOTE}?\n`,
      )

      expect(await box.ok('count', '-A')).toBe(`${ANN}\t2\n${BOB}\t3\n`)
      expect(await box.ok('count', '-A', '--tenant', 'guest')).toBe(`${BOB}\t3\n`)
      expect(await box.ok('count', '-A', '--by', 'text', '--limit', '1')).toBe(
        `${ANN}\tnote 0\t1\n${BOB}\tnote 0\t1\n`,
      )
      expect(await box.ok('sql', '-A', 'select count(distinct did), count(*) from records')).toBe('2\t5\n')
      for (const command of ['collections', 'info', 'verify']) {
        expect(await box.json(command, '-A')).toMatchObject([
          { did: ANN, records: 2 },
          { did: BOB, records: 3 },
        ])
      }

      const kv = await openKv(box.db, { readOnly: true })
      const counts = await countBy(await listRepos(kv), { by: 'collection' }).finally(() => kv.close())
      expect(counts).toEqual([{ value: NOTE, count: 5 }])

      await box.ok('import', box.path('cars/1.car'))
      expect((await box.cli('count', '-A')).err).toBe(`Note: ${BOB} has rows from each of default, ${BOB}\n`)
    })
  })
}

test('import --each takes every repo of a store, unless one is named', async () => {
  const box = await withCars()
  const many = box.path('many.db')
  await box.ok('import', '--each', box.cars, '--db', many)
  await box.ok(
    'import',
    box.write('third.car', await carOf(notes(1), { did: 'did:web:c.example' })),
    '--db',
    many,
  )
  await box.ok('import', '--each', many, '--source-namespace', BOB)
  expect(await box.json('count', '-A')).toEqual([{ did: BOB, count: 3 }])
  await box.ok('import', '--each', many)
  expect((await box.json('count', '-A')).map(({ count }) => count)).toEqual([2, 3, 1])
})
