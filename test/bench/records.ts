import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { DID, KEY_HEX, signer } from '../support/cars.js'
import * as inputs from './inputs.js'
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
  printRow,
  removeStore,
  run,
  table,
  time,
  timeBoth,
  weigh,
} from './measure.js'

const ATCUTE = '`@atcute/repo`'
const REFERENCE = '`@atproto/repo`'
const COUNT = 200_000
const WORK = file('work.db')

function lineCount() {
  const output = readFileSync(OUTPUT)
  let count = 0
  for (let at = output.indexOf(10); at >= 0; at = output.indexOf(10, at + 1)) count++
  return count
}

/** Both sides must print as many lines, or they did not do the same job. */
async function race(job, ours, theirs) {
  const lines = new Set()
  const [mine, rival] = await timeBoth(ours, peer('atcute', ...theirs), {
    after: () => lines.add(lineCount()),
  })
  assert.equal(lines.size, 1, job)
  compare(job, mine, ATCUTE, rival)
}

const list = (source, ...flags) => cli('list', '--format', 'ndjson', '--db', source, ...flags)
const sign = (source) => cli('export', file('out.car'), '--force', '--signing-key', KEY_FILE, '--db', source)

/** The row of the last of the first `limit` records of a collection. */
async function rowAt(source, collection, limit) {
  await run(list(source, collection, '--limit', String(limit)))
  return JSON.parse(readFileSync(OUTPUT, 'utf8').trimEnd().split('\n').at(-1))
}

export const peers = table('200,000 records', COMPARISON, {
  async verify() {
    const car = await inputs.car(COUNT)
    const [ours, walk] = await timeBoth(
      cli('verify', car, '--key', signer.didKey),
      peer('atcute', 'walk', car),
    )
    compare('`verify` a CAR', ours, `${ATCUTE} only walking it`, walk)
  },
  async 'list-car'() {
    const car = await inputs.car(COUNT)
    await race('`list` as NDJSON from a CAR', list(car), ['list', car])
  },
  async list() {
    await race('the same from a store', list(await inputs.store(COUNT)), ['list', await inputs.car(COUNT)])
  },
  async import() {
    const car = await inputs.car(COUNT)
    const [ours, theirs] = await timeBoth(
      cli('import', car, '--db', WORK),
      peer('atcute', 'import', car, WORK),
      {
        before: () => removeStore(WORK),
      },
    )
    compare('`import`', ours, `${ATCUTE} into SQLite`, theirs)
  },
  async where() {
    const ours = list(await inputs.store(COUNT), '--where', 'langs=ja')
    await race('`list --where`', ours, ['where', await inputs.car(COUNT), 'ja'])
  },
  async grep() {
    const ours = list(await inputs.store(COUNT), '--grep', 'river morning')
    await race('`list --grep`', ours, ['grep', await inputs.car(COUNT), 'river morning'])
  },
  async get() {
    const car = await inputs.car(COUNT)
    const { collection, rkey } = await rowAt(car, 'app.bsky.feed.post', 1000)
    const key = `${collection}/${rkey}`
    await race('`get` from a CAR', cli('get', key, '--db', car), ['get', car, key])
  },
  async diff() {
    const cars = [await inputs.car(COUNT), await inputs.newerCar(COUNT)]
    await race('`diff` of two CARs, ten records apart', cli('diff', ...cars), ['diff', ...cars])
  },
  async 'verify-reference'() {
    const car = await inputs.car(COUNT)
    const ours = await time(cli('verify', car, '--key', signer.didKey))
    const theirs = await run(peer('atproto', 'verify', car, signer.didKey))
    compare('`verify` a CAR', ours, REFERENCE, theirs)
  },
  async export() {
    const ours = await time(sign(await inputs.store(COUNT)))
    const theirs = await run(peer('atproto', 'sign', await inputs.rows(COUNT), DID, KEY_HEX, file('out.car')))
    compare('signed `export`', ours, REFERENCE, theirs)
  },
  async delete() {
    const [car, store, purged] = [await inputs.car(COUNT), await inputs.store(COUNT), file('purged.db')]
    const imported = await time(cli('import', car, '--db', WORK), { before: () => removeStore(WORK) })
    const until = (await rowAt(store, 'app.bsky.feed.like', 100_001)).record.createdAt
    const purge = cli('delete', 'app.bsky.feed.like', '--until', until, '--yes', '--db', WORK)
    const deleted = await time(purge, { before: () => copyStore(store, WORK) })
    assert.equal(lineCount(), 100_000)
    compare('`delete` of 100,000', deleted, 'our `import`', imported)
    copyStore(WORK, purged)
    const undone = await time(cli('undo', '--db', WORK), { before: () => copyStore(purged, WORK) })
    compare('its `undo`', undone, 'our `import`', imported)
  },
})

/** Each cell is a time, and in brackets how many times as fast that is as the same job on `@atcute/repo`. */
async function raceOn(name, car) {
  const cell = async (ours, ...theirs) => {
    const before = () => removeStore(WORK)
    const [mine, rival] = await timeBoth(ours, peer('atcute', ...theirs), { runs: 3, before })
    return `${duration(mine.seconds)} (${(rival.seconds / mine.seconds).toFixed(1)}x)`
  }
  printRow(
    name,
    await cell(cli('verify', car), 'walk', car),
    await cell(list(car), 'list', car),
    await cell(cli('import', car, '--db', WORK), 'import', car, WORK),
  )
}

export const untuned = table('Other shapes of CAR', ['CAR', '`verify`', '`list`', '`import`'], {
  ordered: async () => raceOn('blocks in the order of the tree', await inputs.orderedCar(COUNT)),
  lopsided: async () => raceOn('a lopsided tree', await inputs.car(COUNT, 'lopsided')),
  foreign: async () => raceOn('text that is mostly not ASCII', await inputs.car(COUNT, 'not ASCII')),
  large: async () => raceOn('2,000 records of 100 KB', await inputs.car(2000, '100 KB records')),
})

const MILLION = 1_000_000

const PEAKS = ['Job', 'Time', 'Peak']

async function peakOf(job, args) {
  removeStore(WORK)
  weigh(job, await run(args), PEAKS)
}

async function weighReads(name, source) {
  await peakOf(`\`verify\` ${name}`, cli('verify', source))
  await peakOf(`\`import\` ${name}`, cli('import', source, '--db', WORK))
  await peakOf(`\`list\` ${name}`, list(source))
  await peakOf(`\`export\` ${name} as NDJSON`, cli('export', file('out.ndjson'), '--force', '--db', source))
  await peakOf(`\`export\` ${name}, signed`, sign(source))
}

export const memory = table('Memory at 1,000,000 records', PEAKS, {
  car: async () => weighReads('a CAR', await inputs.car(MILLION)),
  pds: async () => weighReads("a PDS's store", await inputs.pdsStore(MILLION)),
  store: async () => weighReads('a store', await inputs.store(MILLION)),
  async lines() {
    await peakOf('`import` NDJSON', cli('import', await inputs.rows(MILLION), '--db', WORK))
    await peakOf('`import` shuffled NDJSON', cli('import', await inputs.shuffledRows(MILLION), '--db', WORK))
    await peakOf('`import` shuffled events', cli('import', await inputs.events(MILLION), '--db', WORK))
  },
})

async function againstEmptyScript(job, ...args) {
  writeFileSync(file('empty.cjs'), '')
  const [ours, empty] = await timeBoth(cli(...args), [file('empty.cjs')], { runs: 41 })
  compare(job, ours, 'an empty Node script', empty)
}

export const quick = table('One record of 1,000,000', COMPARISON, {
  async all() {
    copyStore(await inputs.store(MILLION), WORK)
    const { collection, rkey } = await rowAt(WORK, 'app.bsky.feed.post', 1000)
    await againstEmptyScript('`get`', 'get', collection, rkey, '--db', WORK)
    await againstEmptyScript('`list --limit 20`', 'list', '--limit', '20', '--db', WORK)
    await againstEmptyScript('`put`', 'put', 'com.example.note/a', '{"text":"hi"}', '--db', WORK)
    await againstEmptyScript('`delete`', 'delete', collection, rkey, '--db', WORK)
  },
})
