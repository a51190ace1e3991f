// Every kind of write, as a process that is killed at a random moment.
import { copyFileSync, rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { verifyRepoCar } from '@atproto/repo'
import Database from 'better-sqlite3'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { cidOf } from '../../src/index.js'
import { carOf, DID, note, NOTE, notes, rev } from '../support/cars.js'
import { hasPds, PASSWORD, startPds } from '../support/pds.js'
import { lacking } from '../support/programs.js'
import { seeded } from '../support/random.js'
import { sandbox } from '../support/sandbox.js'

/** For each command: how many of its runs a kill must end. */
const KILLS = Number(process.env.REPOBASE_KILLS ?? 1)
const TIMEOUT = { timeout: 60_000 + KILLS * 20_000 }
const random = seeded(9)

/** The processes use the real clock, and so must the commands that look at their work. */
function desk() {
  const box = sandbox({ ATP_PASSWORD: PASSWORD })
  box.clock.advance(Date.now() - box.clock())
  return box
}

/** Runs `round` until enough of its processes were killed. It gets a function that runs one and kills it. */
async function killing(box, round) {
  let span
  let kills = 0
  const run = async (...args) => {
    const start = performance.now()
    const { child, done } = box.start(args)
    // The first run goes to its end, and shows how long one takes.
    if (span) await sleep(span * (0.3 + random.below(750) / 1000)).then(() => child.kill('SIGKILL'))
    const result = await done
    if (result.signal) kills++
    else {
      expect(result.status, result.err).toBe(0)
      span = performance.now() - start
    }
    return result
  }
  while (kills < KILLS) await round(run)
}

/** Every live row of the store, by the unit that must be written whole: a namespace, or one of its blobs. */
async function unitsOf(box, db) {
  const units = {}
  for (const { namespace } of await box.json('namespaces', '--db', db)) {
    const at = ['--db', db, '-n', namespace]
    const { rev, gaps, proven } = await box.json('info', ...at)
    const parts = [await box.ok('kv', 'list', ...at), await box.ok('status', ...at)]
    const rows = parts.join().replace(/^([^\t]*)\t\d+\t/gm, '$1')
    units[namespace] = cidOf(
      Buffer.from([rows, rev, gaps, proven, (await box.json('log', ...at)).length].join()),
    )
    for (const { cid, held } of await box.json('blobs', ...at)) units[`${namespace} ${cid}`] = held
    const { problems } = JSON.parse((await box.cli('verify', '--json', ...at)).out)
    expect(problems.filter(({ kind }) => kind !== 'missing')).toEqual([])
  }
  return units
}

/** Each unit is as before the command or as after it, and all are as after once it has printed its result. */
async function expectAtomic(box, command) {
  const db = box.path('victim.db')
  const before = await unitsOf(box, box.db)
  let after
  await killing(box, async (run) => {
    for (const suffix of ['-wal', '-shm', '-journal']) rmSync(db + suffix, { force: true })
    copyFileSync(box.db, db)
    const { signal, out } = await run(...command, '--db', db)
    const found = await unitsOf(box, db)
    after ??= found
    expect(after).not.toEqual(before)
    for (const unit of Object.keys({ ...before, ...after, ...found })) {
      const isAcknowledged = !signal || (out !== '' && !command.includes('--each'))
      expect(isAcknowledged ? [after[unit]] : [before[unit], after[unit]], unit).toContain(found[unit])
    }
  })
}

const COUNT = 3000
const renewed = (text) => Object.fromEntries(Object.keys(notes(COUNT)).map((key) => [key, note(key + text)]))
const lines = (rowOf) =>
  Object.keys(notes(COUNT))
    .map((key) => JSON.stringify(rowOf(key.split('/')[1])))
    .join('\n')
const cutCar = () => carOf(renewed('cut'), { revision: 2, alter: (blocks) => blocks.slice(0, -1000) })

/** Each prepares its files, and gives the command. */
const WRITES = {
  put: () => ['put', NOTE, 'x', '{}'],
  'kv put': () => ['kv', 'put', 'key', 'value'],
  patch: () => ['patch', NOTE, '{"n":1}', '--all', '--yes'],
  delete: () => ['delete', NOTE, '--all', '--yes'],
  restore: () => ['restore', NOTE, '--all', '--yes'],
  undo: () => ['undo'],
  compact: () => ['compact', '--yes'],
  apply: (box) => [
    'apply',
    box.write(
      'w',
      lines((rkey) => ({ action: 'put', collection: NOTE, rkey, record: {} })),
    ),
  ],
  'import of a CAR': async (box) => [
    'import',
    box.write('b.car', await carOf(renewed(''), { revision: 2 })),
    '--theirs',
  ],
  'import of rows': (box) => [
    'import',
    box.write(
      'rows',
      lines((rkey) => ({ collection: NOTE, rkey, record: {} })),
    ),
  ],
  'import of events'(box) {
    const event = (rkey) => ({
      did: DID,
      kind: 'commit',
      commit: { rev: rev(2), operation: 'delete', collection: NOTE, rkey },
    })
    return ['import', box.write('events', lines(event))]
  },
  salvage: async (box) => ['import', box.write('cut.car', await cutCar()), '--salvage', '-n', 'cut'],
  async 'import --each'(box) {
    for (const name of 'abcd') {
      box.write(`cars/${name}.car`, await carOf(notes(800), { did: `did:web:${name}.example` }))
    }
    return ['import', '--each', 'cars']
  },
  async merge(box) {
    await box.ok(
      'import',
      box.write('b.car', await carOf(renewed(''), { revision: 2 })),
      '--db',
      box.path('replica.db'),
    )
    return ['merge', 'replica.db']
  },
  async 'namespaces drop'(box) {
    await box.ok('import', box.path('a.car'), '-n', 'copy')
    return ['namespaces', 'drop', 'copy', '--yes']
  },
  async 'blob import'(box) {
    const blobs = []
    for (const name of 'abc') {
      const file = box.write(`blobs/${name}`, name.repeat(6_000_000))
      blobs.push(await box.json('blob', 'put', file, '--db', box.path('other.db')))
    }
    await box.ok('put', NOTE, 'media', JSON.stringify({ blobs }))
    return ['blob', 'import', 'blobs']
  },
  migration(box) {
    copyFileSync(new URL('../format-1/store.db', import.meta.url), box.db)
    const gaps = Array.from({ length: COUNT }, (_, n) => ({
      key: `${NOTE}/lost${n}`,
      cid: cidOf(Buffer.of(n)),
    }))
    const db = new Database(box.db)
    db.exec(`DELETE FROM entries WHERE namespace != (SELECT id FROM namespaces WHERE name = 'salvaged')`)
    db.prepare(
      `UPDATE entries SET value = CAST(json_set(CAST(value AS TEXT), '$.upstream.gaps', json(?)) AS BLOB)
       WHERE key = '__repobase__/state'`,
    ).run(JSON.stringify(gaps))
    db.close()
    return ['put', NOTE, 'x', '{}', '-n', 'salvaged']
  },
}

test.for(Object.keys(WRITES))('a killed %s is all or nothing', TIMEOUT, async (name) => {
  const box = desk()
  await box.ok('import', box.write('a.car', await carOf(notes(COUNT))))
  await box.ok('delete', NOTE, '--grep', 'note 2', '--yes')
  await expectAtomic(box, await WRITES[name](box))
})

describe.skipIf(lacking('the reference PDS', hasPds))('with the reference PDS', () => {
  let network
  beforeAll(async () => void (network = await startPds()))
  afterAll(() => network.stop())

  async function accountWithBlobs(box) {
    const account = await network.createAccount()
    const blobs = []
    for (const name of 'abcd') {
      blobs.push(
        (await account.call('repo.uploadBlob', Buffer.from(name.repeat(500_000)), 'text/plain')).blob,
      )
    }
    await account.fill(Object.fromEntries(blobs.map((blob, n) => [`${NOTE}/m${n}`, note(`m${n}`, { blob })])))
    await box.ok('pull', account.did, '--plc', network.plc)
    return { account, blobs }
  }

  test.for(['pull', 'pull --blobs'])('a killed %s is all or nothing', TIMEOUT, async (command) => {
    const box = desk()
    const { account } = await accountWithBlobs(box)
    await account.fill(notes(200))
    if (command.includes('--blobs')) await box.ok('pull')
    await expectAtomic(box, [...command.split(' '), '--plc', network.plc])
  })

  test(
    'after a killed push the account verifies and has its blobs, and the next push finishes',
    TIMEOUT,
    async () => {
      const box = desk()
      const { account, blobs } = await accountWithBlobs(box)
      const serverCids = async () =>
        (await verifyRepoCar(await account.car())).creates.map(({ collection, rkey, cid }) => [
          `${collection}/${rkey}`,
          String(cid),
        ])
      await killing(box, async (run) => {
        // Moving whole records takes several batches.
        const writes = (await box.json('list')).flatMap(({ rkey, record }, n) => [
          { action: 'delete', collection: NOTE, rkey },
          {
            action: 'put',
            collection: NOTE,
            rkey: random.text(8),
            record: n % 2 ? record : { ...record, text: random.text(4) },
          },
        ])
        await box.ok('apply', '-', { stdin: JSON.stringify(writes) })
        await run('push', '--yes', '--plc', network.plc)
        await serverCids()
        for (const { ref } of blobs) await account.call(`sync.getBlob?did=${account.did}&cid=${ref.$link}`)
        await box.ok('push', '--yes', '--plc', network.plc)
        expect([await serverCids(), await box.json('status')]).toEqual([Object.entries(await box.cids()), []])
      })
    },
  )
})
