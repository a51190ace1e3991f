import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { openKv, RepoBase } from '../../dist/lib/index.js'
import {
  cli,
  copyStore,
  duration,
  file,
  KEY_FILE,
  printHeading,
  printRow,
  removeStore,
  run,
} from './measure.js'
import { generate, tenApart, writeCar } from './repos.js'

const [db, work] = [file('scale.db'), file('scale-work.db')]

/** Times each command once, in an order that gives each something to do. */
async function everyCommand(records, prepare = () => {}) {
  const { path: car } = await writeCar(file('scale.car'), records)
  const { path: newer } = await writeCar(file('newer.car'), tenApart(records), 2)
  const [key] = records.findLast(([key]) => !key.includes('like')) ?? records.at(-1)
  const [collection] = records[0][0].split('/')
  const writes = Array.from({ length: records.length / 10 }, (_, number) => ({
    action: 'put',
    collection: 'com.example.note',
    rkey: `n${number}`,
    record: { number },
  }))
  writeFileSync(file('writes'), writes.map((write) => JSON.stringify(write)).join('\n'))
  records.length = writes.length = 0

  const times = new Map()
  async function step(name, store, ...args) {
    // Otherwise a command would wait for the disk to take what those before it wrote.
    execFileSync('sync')
    times.set(name, (await run(cli(...args, '--db', store))).seconds)
  }
  for (const path of [db, work, file('json.db')]) removeStore(path)
  await step('import', db, 'import', car)
  await prepare(db)
  for (const [where, store] of [
    ['', db],
    [' (CAR)', car],
  ]) {
    await step(`get${where}`, store, 'get', key)
    await step(`list${where}`, store, 'list')
    await step(`list --where${where}`, store, 'list', '--where', 'langs=ja')
    for (const name of ['info', 'snapshot', 'blobs', 'mst', 'verify']) await step(name + where, store, name)
  }
  for (const name of ['list --count', 'collections', 'tombstones', 'status', 'kv scan', 'namespaces']) {
    await step(name, db, ...name.split(' '))
  }
  await step('diff, CAR and CAR', db, 'diff', car, newer)
  await step('diff, CAR and store', db, 'diff', newer)
  await step('export, signed', db, 'export', file('out.car'), '--force', '--signing-key', KEY_FILE)
  await step('export, NDJSON', db, 'export', file('out.ndjson'), '--force')
  await step('import, NDJSON', file('json.db'), 'import', file('out.ndjson'))
  copyStore(db, work)
  await step('put', work, 'put', key, '{}')
  await step('apply, a tenth', work, 'apply', file('writes'))
  await step('import, newer CAR', work, 'import', newer, '--theirs')
  await step('patch --all', work, 'patch', collection, '{"seen":true}', '--all', '--yes', '--no-validate')
  await step('delete --all', work, 'delete', collection, '--all', '--yes')
  await step('merge', db, 'merge', work)
  await step('undo', work, 'undo')
  await step('log RECORD', work, 'log', key)
  await step('sweep', work, 'sweep')
  await step('compact', work, 'compact', '--yes')

  const kv = await openKv(work)
  for (const [name, call] of Object.entries({
    listRecords: (repo) => repo.listRecords(),
    snapshot: (repo) => repo.snapshot(),
  })) {
    const start = performance.now()
    await call(new RepoBase(kv))
    times.set(`library ${name}`, (performance.now() - start) / 1000)
  }
  await kv.close()
  return times
}

export async function sizes() {
  const columns = []
  for (const count of [1000, 100_000, 200_000, 1_000_000]) columns.push(await everyCommand(generate(count)))
  printHeading(
    'Every command by size',
    'Command',
    '1,000',
    '100,000',
    '200,000',
    '1,000,000',
    'Ten times the data',
  )
  for (const name of columns[0].keys()) {
    const growth = columns[3].get(name) / columns[1].get(name)
    printRow(
      name,
      ...columns.map((times) => duration(times.get(name))),
      growth <= 12 ? `${growth.toFixed(1)}x` : `**${growth.toFixed(1)}x**`,
    )
  }
}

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

export async function shapes() {
  const columns = {}
  for (const shape of ['one collection', '500 collections', 'random rkeys']) {
    columns[shape] = await everyCommand(generate(200_000, shape))
  }
  columns['2,000 of 100 KB'] = await everyCommand(generate(2000, '100 KB records'))
  columns['90% tombstones'] = await everyCommand(generate(200_000), bury)
  columns['half expired'] = await everyCommand(generate(100_000), addExpired)
  printHeading('Every command by shape, 200,000 keys', 'Command', ...Object.keys(columns))
  for (const name of columns['half expired'].keys()) {
    printRow(name, ...Object.values(columns).map((times) => duration(times.get(name))))
  }
}
