import assert from 'node:assert/strict'
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { formatTid } from '../../src/atproto/tid.js'
import { decodeRecord } from '../../src/index.js'
import { carOf } from '../support/cars.js'
import { seeded } from '../support/random.js'
import { input } from './inputs.js'
import {
  cli,
  compare,
  COMPARISON,
  duration,
  file,
  OUTPUT,
  peer,
  printRow,
  removeStore,
  run,
  table,
  timeBoth,
} from './measure.js'
import { generate } from './repos.js'

const EVENTS_PER_ACCOUNT = 20

function didsOf(count) {
  const random = seeded(count)
  return Array.from({ length: count }, () => `did:plc:${random.text(24)}`)
}

const folderOfCars = (count, size) =>
  input(`${count}-cars-of-${size}`, async (path) => {
    mkdirSync(path)
    const records = generate(count * size)
    for (const [number, did] of didsOf(count).entries()) {
      const own = Array.from({ length: size }, (_, at) => records[at * count + number])
      const car = await carOf(own, { did, alter: (blocks) => seeded(number).shuffle(blocks) })
      writeFileSync(join(path, `${number}.car`), car)
    }
  })

/** Jetstream's lines, with the accounts taking turns as they do on the network. */
const capture = (events) =>
  input(`jetstream-${events}.ndjson`, (path) => {
    const dids = didsOf(events / EVENTS_PER_ACCOUNT)
    const samples = generate(10_000).map(([, bytes]) => decodeRecord(bytes))
    const out = openSync(path, 'w')
    for (let number = 0; number < events; number++) {
      const time = 1.7e15 + number * 1000
      const tid = formatTid(time, 7)
      const record = samples[number % samples.length]
      const commit = { rev: tid, operation: 'create', collection: record.$type, rkey: tid, record }
      writeSync(
        out,
        `${JSON.stringify({ did: dids[number % dids.length], time_us: time, kind: 'commit', commit })}\n`,
      )
    }
    closeSync(out)
  })

const printedRows = () => readFileSync(OUTPUT, 'utf8').trimEnd().split('\n')

async function importCapture(events) {
  const store = file('accounts.db')
  removeStore(store)
  const figures = await run(cli('import', '--each', await capture(events), '--db', store))
  const created = printedRows().map((row) => Number(row.split('\t')[2]))
  assert.deepEqual(created, Array(events / EVENTS_PER_ACCOUNT).fill(EVENTS_PER_ACCOUNT))
  return figures
}

export const many = table('Many repos', COMPARISON, {
  async verify() {
    const folder = await folderOfCars(1000, 200)
    const [ours, theirs] = await timeBoth(cli('verify', folder), peer('atcute', 'walkFolder', folder))
    assert.deepEqual(printedRows(), ['200000'])
    compare('`verify` of 1,000 CARs of 200 records', ours, 'a walk with `@atcute/repo`', theirs)
  },
  async import() {
    const tenth = await importCapture(100_000)
    const { seconds, megabytes } = await importCapture(1_000_000)
    printRow(
      '`import --each`: 1,000,000 events of 50,000 accounts',
      duration(seconds),
      `${Math.round(megabytes)} MB`,
      'a tenth of both',
      duration(tenth.seconds),
      `${(seconds / tenth.seconds).toFixed(1)}x the time`,
    )
  },
})
