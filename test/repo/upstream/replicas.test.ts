import { expect, test } from 'vitest'
import { tidTime } from '../../../src/atproto/tid.js'
import {
  deleteWhere,
  exportSource,
  importSource,
  merge,
  openSnapshot,
  patchWhere,
  pendingEdits,
  undo,
  verify,
} from '../../../src/index.js'
import { cidOfEntry } from '../../../src/repo/entry.js'
import { knownAt } from '../../../src/repo/source.js'
import { carOf, note, NOTE, rev } from '../../support/cars.js'
import { seeded } from '../../support/random.js'
import { collect, manualClock, memoryRepo } from '../../support/sandbox.js'

const RKEYS = ['a', 'b', 'c', 'd', 'e']
const SEEDS = Array.from({ length: 40 }, (_, seed) => seed)

const stateOf = (repo) =>
  repo.read(async (view) =>
    (await collect(view.pages())).map((entry) => [
      entry.key,
      cidOfEntry(entry),
      entry.facts.base ? entry.facts : { ...entry.facts, seen: knownAt(view.head, entry.key, entry) },
    ]),
  )
const ifConflict = (value) => (error) => (error.code === 'conflict' ? value : Promise.reject(error))

async function viaNdjson(repo) {
  const pieces = []
  await exportSource(repo, (piece) => pieces.push(Buffer.from(piece)))
  return openSnapshot(Buffer.concat(pieces), { from: 'ndjson' })
}

/** Successive signed snapshots of an account. A key that it has deleted does not come back. */
async function upstreamOf(random) {
  const records = Object.fromEntries(RKEYS.slice(0, 3).map((rkey) => [`${NOTE}/${rkey}`, note('first')]))
  const gone = new Set()
  const snapshots = []
  while (snapshots.length < 6) {
    snapshots.push(await openSnapshot(await carOf(records, { revision: 1 + snapshots.length })))
    const key = `${NOTE}/${random.pick(RKEYS)}`
    if (random.chance(0.3)) gone.add(key)
    if (gone.has(key)) delete records[key]
    else records[key] = note(random.text(3))
  }
  return snapshots
}

test.for(SEEDS)(
  'three replicas with skewed clocks converge, and no import revives a delete (seed %i)',
  async (seed) => {
    const random = seeded(seed)
    const snapshots = await upstreamOf(random)
    const clocks = [-1e7, 0, 1e7].map((skew) => manualClock(tidTime(rev(3)) + skew))
    const replicas = await Promise.all(clocks.map((clock) => memoryRepo({ clock })))
    const [deleted, written] = [new Set(), new Set()]

    for (let step = 0; step < 30; step++) {
      for (const clock of clocks) clock.advance(random.below(3))
      const [repo, other, rkey, roll] = [
        random.pick(replicas),
        random.pick(replicas),
        random.pick(RKEYS),
        random.below(10),
      ]
      if (roll < 1) written.add((await repo.putRecord(NOTE, rkey, note(random.text(1, 'xy')))).rkey)
      else if (roll < 3) deleted.add((await repo.deleteRecord(NOTE, rkey)).rkey)
      else if (roll < 7) {
        // To take theirs is a decision, which counts as a write.
        const prefer = random.pick([undefined, 'ours', 'ours', 'theirs'])
        const pending = await repo.read((view) => collect(view.pages()))
        const done = await importSource(repo, random.pick(snapshots), { prefer }).catch(ifConflict())
        for (const { key, facts } of done && prefer === 'theirs' ? pending : []) {
          if (facts.base) written.add(key.split('/')[1])
        }
      } else await merge(repo, random.chance(0.5) ? other : await viaNdjson(other))
    }

    const outcomes = []
    for (const order of [
      [0, 1, 2],
      [2, 1, 0],
      [1, 2, 0, 1],
    ]) {
      const joined = await memoryRepo()
      for (const index of order) await merge(joined, replicas[index])
      outcomes.push(await stateOf(joined))
    }
    for (const [to, from] of [
      [0, 1],
      [2, 0],
      [1, 2],
      [0, 1],
    ]) {
      await merge(replicas[to], replicas[from])
    }
    for (const state of [...outcomes, ...(await Promise.all(replicas.map(stateOf)))]) {
      expect(state).toEqual(outcomes[0])
    }
    for (const rkey of deleted) {
      if (!written.has(rkey)) expect(await replicas[0].getRecord(NOTE, rkey), rkey).toBeNull()
    }
  },
)

test('an edit made after a merge wins, however far behind its clock is', async () => {
  const [ahead, behind] = await Promise.all(
    [2e12, 1e12].map((now) => memoryRepo({ clock: manualClock(now) })),
  )
  await ahead.putRecord(NOTE, 'a', note('first'))
  await ahead.putRecord(NOTE, 'scratch', note(''), { ttl: 1e6 })
  expect(await merge(behind, ahead)).toMatchObject({ created: 1, scratch: 1 })
  await behind.putRecord(NOTE, 'a', note('second'))
  await merge(ahead, behind)
  await merge(
    ahead,
    await openSnapshot(Buffer.from(JSON.stringify({ [NOTE]: { a: note('no facts'), b: note('new') } }))),
  )
  expect((await ahead.listRecords()).map(({ record }) => record.text)).toEqual(['second', 'new', ''])
})

test.for(SEEDS)(
  'undo walks back through any history, to the same records at each step (seed %i)',
  async (seed) => {
    const random = seeded(seed)
    const snapshots = await upstreamOf(random)
    const clock = manualClock()
    const [repo, replica] = [await memoryRepo({ clock }), await memoryRepo({ clock })]
    const view = () =>
      repo.read(async (source) => ({
        rev: source.head.rev,
        records: (await collect(source.pages({ only: 'records' }))).map((entry) => [
          entry.key,
          cidOfEntry(entry),
        ]),
        pending: (await collect(pendingEdits(source))).map(({ action, entry }) => [action, entry.key]),
      }))
    const actions = [
      () => repo.putRecord(NOTE, random.pick(RKEYS), note(random.text(2))),
      () => repo.deleteRecord(NOTE, random.pick(RKEYS)),
      () => deleteWhere(repo, { collection: NOTE, grep: 'first' }),
      () => patchWhere(repo, { collection: NOTE, all: true }, { n: random.below(2) }),
      () => importSource(repo, random.pick(snapshots), { prefer: random.pick(['ours', 'theirs']) }),
      () => importSource(repo, random.pick(snapshots), { replace: true }),
      async () => importSource(repo, await viaNdjson(replica)),
      () =>
        replica.putRecord(NOTE, random.pick(RKEYS), note(random.text(2))).then(() => merge(repo, replica)),
    ]

    const trail = []
    const latest = () => repo.read(async ({ state }) => state.changes)
    const back = async () => {
      await undo(repo)
      expect(await view()).toEqual(trail.pop())
    }
    for (let step = 0; step < 25; step++) {
      clock.advance(1)
      const [before, id] = [await view(), await latest()]
      if (trail.length > 0 && random.chance(0.25)) await back()
      else {
        await random.pick(actions)().catch(ifConflict())
        if ((await latest()) > id) trail.push(before)
      }
      expect((await verify(repo)).problems).toEqual([])
    }
    while (trail.length > 0) await back()
    await expect(undo(repo)).rejects.toMatchObject({ code: 'not_found' })
  },
)
