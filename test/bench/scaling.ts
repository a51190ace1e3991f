// Every command and the library's main calls, timed once each on repos of several sizes or shapes.
import { execFileSync } from 'node:child_process'
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import * as library from '../../dist/lib/index.js'
import * as inputs from './inputs.js'
import {
  cli,
  copyStore,
  duration,
  file,
  KEY_FILE,
  OUTPUT,
  printRow,
  removeStore,
  run,
  table,
} from './measure.js'

const { openKv, RepoBase } = library
const [db, work] = [file('scale.db'), file('scale-work.db')]
const BY_COLLECTION = 'select collection, count(*), max(created_at) from records group by 1'

/** Each job times its steps in an order that gives each something to do. `db` holds the repo of `car`. */
const JOBS = {
  async store({ step, key }) {
    await questions(step, key, db, '')
    for (const name of ['list --count', 'collections', 'tombstones', 'status', 'kv scan', 'namespaces']) {
      await step(name, db, ...name.split(' '))
    }
  },
  car: ({ step, key, car }) => questions(step, key, car, ' (CAR)'),
  async files({ step, car, newer }) {
    const later = await newer()
    removeStore(work)
    await step('import', work, 'import', car)
    await step('import, newer CAR', work, 'import', later)
    await step('diff, CAR and CAR', db, 'diff', car, later)
    await step('diff, CAR and store', db, 'diff', later)
    await step('export, signed', db, 'export', file('out.car'), '--force', '--signing-key', KEY_FILE)
    await step('export, SQLite', db, 'export', file('out.sqlite'), '--force', '--as', 'sqlite')
    await step('export, NDJSON', db, 'export', file('out.ndjson'), '--force')
    removeStore(work)
    await step('import, NDJSON', work, 'import', file('out.ndjson'))
    await step('blob export', db, 'blob', 'export', file('pictures'))
    rmSync(file('pictures'), { recursive: true, force: true })
  },
  async writes({ step, key, collection, count }) {
    writeFileSync(
      file('writes'),
      notes(count / 10)
        .map((write) => JSON.stringify(write))
        .join('\n'),
    )
    copyStore(db, work)
    await step('put', work, 'put', key, '{}', '--no-validate')
    await step('apply, a tenth', work, 'apply', file('writes'))
    await step('patch --all', work, 'patch', collection, '{"seen":true}', '--all', '--yes', '--no-validate')
    await step('show', work, 'show')
    await step('diff, pending edits', work, 'diff')
    await step('log RECORD', work, 'log', key)
    await step('sweep', work, 'sweep')
    await step('compact', work, 'compact', '--yes')
  },
  async deletes({ step, collection }) {
    copyStore(db, work)
    await step('delete --all', work, 'delete', collection, '--all', '--yes')
    await step('merge', db, 'merge', work)
    await step('undo', work, 'undo')
    await step('restore --all', db, 'restore', collection, '--all', '--yes')
  },
  async library({ call, key, car, collection, count }) {
    const kv = await openKv(db)
    const repo = new RepoBase(kv)
    await call('getRecord', () => repo.getRecord(...key.split('/')))
    await call('records', () => drain(repo.records()))
    await call('listRecords', () => repo.listRecords())
    await call('snapshot', () => repo.snapshot())
    await call('countBy', () => library.countBy(repo, { by: 'month' }))
    await call('sql', () => drain(library.sql(repo, BY_COLLECTION)))
    await call('verify', () => library.verify(car))
    await call('exportSource', () => library.exportSource(repo, file('out.ndjson'), { force: true }))
    await call('putRecord', () => repo.putRecord('com.example.note', 'a', {}))
    await call('apply, a tenth', () => repo.apply(notes(count / 10)))
    await call('deleteWhere', () => library.deleteWhere(repo, { collection, all: true }))
    await call('undo', () => library.undo(repo))
    await kv.close()
    removeStore(work)
    const empty = await openKv(work)
    await call('importSource', () =>
      library.withSource(car, {}, (source) => library.importSource(new RepoBase(empty), source)),
    )
    await empty.close()
  },
}

async function questions(step, key, source, where) {
  await step(`get${where}`, source, 'get', key)
  await step(`list --where${where}`, source, 'list', '--where', 'langs=ja')
  await step(`count --by${where}`, source, 'count', '--by', 'month')
  await step(`sql${where}`, source, 'sql', BY_COLLECTION)
  for (const name of ['list', 'info', 'snapshot', 'blobs', 'mst', 'verify']) {
    await step(name + where, source, name)
  }
}

const notes = (length) =>
  Array.from({ length }, (_, number) => ({
    action: 'put',
    collection: 'com.example.note',
    rkey: `n${number}`,
    record: { number },
  }))

async function drain(items) {
  for await (const item of items) void item
}

async function firstRow(...flags) {
  await run(cli('list', '--limit', '1', '--db', db, ...flags))
  return readFileSync(OUTPUT, 'utf8').split('\t')
}

/** The seconds of each step of a job. */
async function timesOf(job, { count, shape, prepare }) {
  const car = await inputs.car(count, shape)
  copyStore(await inputs.store(count, shape), db)
  await prepare?.(db)
  const [collection] = await firstRow()
  const key = (await firstRow('--reverse')).slice(0, 2).join('/')
  const times = new Map()
  async function record(name, secondsOf) {
    // Otherwise a step would wait for the disk and the garbage collector to finish with those before it.
    execFileSync('sync')
    globalThis.gc()
    times.set(name, await secondsOf())
  }
  const step = (name, store, ...args) =>
    record(name, async () => (await run(cli(...args, '--db', store))).seconds)
  const call = (name, action) =>
    record(`library ${name}`, async () => {
      const start = performance.now()
      await action()
      return (performance.now() - start) / 1000
    })
  await job({ step, call, count, key, collection, car, newer: () => inputs.newerCar(count, shape) })
  return times
}

/** A suite with a column for each repo. */
function across(title, repos) {
  const printRows = async (job) => {
    const columns = []
    for (const repo of Object.values(repos)) columns.push(await timesOf(job, repo))
    for (const name of columns[0].keys()) printRow(name, ...columns.map((times) => duration(times.get(name))))
  }
  const jobs = Object.entries(JOBS).map(([name, job]) => [name, () => printRows(job)])
  return table(title, ['Command', ...Object.keys(repos)], Object.fromEntries(jobs))
}

export const sizes = across('Every command by size', {
  '1,000': { count: 1000 },
  '200,000': { count: 200_000 },
  '1,000,000': { count: 1_000_000 },
})

/** Deletes nine records in ten, sparing the last ones, which the commands name. */
async function bury(path) {
  const kv = await openKv(path)
  const repo = new RepoBase(kv)
  const doomed = (await repo.listRecords()).slice(0, -100).filter((_, at) => at % 10 > 0)
  await repo.apply(doomed.map(({ collection, rkey }) => ({ action: 'delete', collection, rkey })))
  await kv.close()
}

/** Adds as many expired keys as there are live ones, all among them. */
async function addExpired(path) {
  const kv = await openKv(path)
  await kv.write(async (transaction) => {
    for await (const page of transaction.pages()) {
      const records = page.filter(({ key }) => !key.startsWith('__'))
      await transaction.putMany(records.map((entry) => ({ ...entry, key: `${entry.key}x`, expiresAt: 1 })))
    }
  })
  await kv.close()
}

export const shapes = across('Every command by shape, 200,000 keys', {
  'one collection': { count: 200_000, shape: 'one collection' },
  '500 collections': { count: 200_000, shape: '500 collections' },
  'random rkeys': { count: 200_000, shape: 'random rkeys' },
  '2,000 of 100 KB': { count: 2000, shape: '100 KB records' },
  '90% tombstones': { count: 200_000, prepare: bury },
  'half expired': { count: 100_000, prepare: addExpired },
})
