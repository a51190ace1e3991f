import assert from 'node:assert/strict'
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs'
import { DID, KEY_HEX, signer } from '../support/cars.js'
import {
  cli,
  compare,
  COMPARISON,
  copyStore,
  duration,
  file,
  KEY_FILE,
  OUTPUT,
  peer,
  printHeading,
  printRow,
  removeStore,
  run,
  time,
  verdict,
} from './measure.js'
import { generate, tenApart, writeCar } from './repos.js'

const ATCUTE = '`@atcute/repo`'
const lineCount = () => readFileSync(OUTPUT).reduce((count, byte) => count + (byte === 10), 0)

/** Both sides must print as many lines, or they did not do the same job. */
async function race(job, ours, theirs, faster) {
  const mine = await time(ours)
  const lines = lineCount()
  const rival = await time(peer('atcute', ...theirs), { runs: 3 })
  assert.equal(lines, lineCount(), job)
  compare(job, mine, ATCUTE, rival, { faster })
}

export async function peers() {
  const records = generate(200_000)
  const { path: car, megabytes } = await writeCar(file('a.car'), records)
  const { path: other } = await writeCar(file('b.car'), tenApart(records), 2)
  const [key] = records[150_000]
  const [db, work] = [file('a.db'), file('work.db')]
  printHeading(`200,000 records (a CAR of ${Math.round(megabytes)} MB)`, ...COMPARISON)

  const imported = await time(cli('import', car, '--db', db), { before: () => removeStore(db) })
  compare(
    '`import`',
    imported,
    `${ATCUTE} into SQLite`,
    await time(peer('atcute', 'import', car, work), { runs: 3, before: () => removeStore(work) }),
    { faster: 3 },
  )

  const list = (store, ...flags) => cli('list', '--format', 'ndjson', '--db', store, ...flags)
  await race('`list` as NDJSON', list(db), ['list', car], 2.5)
  await race('`list` from the CAR', list(car), ['list', car], 2)
  copyFileSync(OUTPUT, file('rows'))
  await race('`list --where`', list(db, '--where', 'langs=ja'), ['where', car, 'ja'], 3)
  await race('`list --grep`', list(db, '--grep', 'river morning'), ['grep', car, 'river morning'], 6)
  await race('`get` from the CAR', cli('get', key, '--db', car), ['get', car, key], 5)
  await race('`diff` of two CARs, ten records apart', cli('diff', car, other), ['diff', car, other], 4)

  const reference = '`@atproto/repo`'
  const verified = await time(cli('verify', car, '--key', signer.didKey))
  compare(
    '`verify`',
    verified,
    reference,
    await time(peer('atproto', 'verify', car, signer.didKey), { runs: 1 }),
    { faster: 12 },
  )
  copyStore(db, work)
  await run(cli('delete', key, '--db', work))
  const signed = await time(
    cli('export', file('out.car'), '--force', '--signing-key', KEY_FILE, '--db', work),
  )
  compare(
    'signed `export`',
    signed,
    reference,
    await time(peer('atproto', 'sign', file('rows'), DID, KEY_HEX, file('out.car')), { runs: 1 }),
    { faster: 20 },
  )

  const likes = records.filter(([key]) => key.startsWith('app.bsky.feed.like/'))
  const [until] = /20\d\d-\d\d-\d\dT[\d:.]+Z/.exec(likes[100_000][1].toString())
  const purge = cli('delete', 'app.bsky.feed.like', '--until', until, '--yes', '--db', work)
  const deleted = await time(purge, { before: () => copyStore(db, work) })
  assert.equal(lineCount(), 100_000)
  compare('`delete` of 100,000', deleted, 'our `import`', imported, { within: 2 })
  copyStore(work, file('purged.db'))
  compare(
    'its `undo`',
    await time(cli('undo', '--db', work), { before: () => copyStore(file('purged.db'), work) }),
    'our `import`',
    imported,
    { within: 2 },
  )
}

export async function million() {
  const records = generate(1_000_000)
  const { path: car, megabytes } = await writeCar(file('million.car'), records)
  const [key] = records[700_000]
  records.length = 0
  const db = file('million.db')

  printHeading(
    `Memory at 1,000,000 records (a CAR of ${Math.round(megabytes)} MB)`,
    'Job',
    'Time',
    'Peak',
    'Target',
  )
  const roomy = Math.round(megabytes) + 200
  for (const [job, limit, ...args] of [
    ['`import`', roomy, 'import', car],
    ['`verify` of the CAR', roomy, 'verify', car],
    ['signed `export`', roomy, 'export', file('out.car'), '--force', '--signing-key', KEY_FILE],
    ['`list` as NDJSON', 150, 'list', '--format', 'ndjson'],
    ['`list --where`', 150, 'list', '--where', 'langs=ja'],
    ['`export` as NDJSON', 150, 'export', file('out.ndjson'), '--force'],
    ['`export` as a snapshot', 150, 'export', file('out.json'), '--force'],
  ]) {
    const { seconds, megabytes } = await run(cli(...args, '--db', db))
    printRow(
      job,
      duration(seconds),
      `${Math.round(megabytes)} MB`,
      `under ${limit} MB: ${verdict(megabytes < limit)}`,
    )
  }

  printHeading('One record of 1,000,000', ...COMPARISON)
  writeFileSync(file('empty.cjs'), '')
  for (const [job, within, ...args] of [
    ['`get`', 2, 'get', key],
    ['`list --limit 20`', 2, 'list', '--limit', '20'],
    ['`put`', 2.5, 'put', 'com.example.note/a', '{"text":"hi"}'],
    ['`delete`', 2.5, 'delete', key],
  ]) {
    compare(
      job,
      await time(cli(...args, '--db', db), { runs: 41 }),
      'an empty Node script',
      await time([file('empty.cjs')], { runs: 41 }),
      { within },
    )
  }
}
