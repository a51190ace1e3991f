import { expect, test } from 'vitest'
import * as lib from '../../src/index.js'
import { carOf, note, NOTE, notes } from '../support/cars.js'
import { memoryRepo } from '../support/sandbox.js'

const all = { collection: NOTE, all: true }
const id = (rkey) => ({ collection: NOTE, rkey })
const snapshotOf = async (count, revision) => lib.openSnapshot(await carOf(notes(count), { revision }))

const CHANGES = {
  apply: (repo, run) => repo.apply([{ action: 'put', ...id('x'), record: note('x') }], run),
  deleteWhere: (repo, run) => lib.deleteWhere(repo, all, run),
  deleteRecords: (repo, run) => lib.deleteRecords(repo, [id('n1')], run),
  patchWhere: (repo, run) => lib.patchWhere(repo, all, { text: 'x' }, run),
  restore: (repo, run) => lib.restore(repo, NOTE, 'n0', run),
  restoreRecords: (repo, run) => lib.restoreRecords(repo, [id('n0')], run),
  restoreWhere: (repo, run) => lib.restoreWhere(repo, all, run),
  undo: (repo, run) => lib.undo(repo, { id: 2, ...run }),
  importSource: async (repo, run) => lib.importSource(repo, await snapshotOf(5, 2), run),
  merge: async (repo, run) => lib.merge(repo, await snapshotOf(5, 2), run),
}

test.for(Object.keys(CHANGES))('%s takes dryRun, basis and onDifferences', async (name) => {
  const repo = await memoryRepo()
  await lib.importSource(repo, await snapshotOf(3, 1))
  await repo.deleteRecord(NOTE, 'n0')
  const watched = async (options) => {
    const seen = []
    const onDifferences = (page) => void seen.push(...page.map(({ action, key }) => `${action} ${key}`))
    const { created, updated, deleted, basis } = await CHANGES[name](repo, { ...options, onDifferences })
    expect(seen).toHaveLength(created + updated + deleted)
    return { seen, basis }
  }

  const before = await repo.snapshot()
  const stale = await watched({ dryRun: true })
  expect(stale.seen).not.toEqual([])
  expect(await repo.snapshot()).toEqual(before)
  await repo.putRecord('com.example.other', 'a', {})
  await expect(watched({ basis: stale.basis })).rejects.toMatchObject({ code: 'conflict' })
  const preview = await watched({ dryRun: true })
  expect((await watched({ basis: preview.basis })).seen).toEqual(preview.seen)
})

test('a dry run of putRecord or deleteRecord writes nothing', async () => {
  const repo = await memoryRepo()
  await repo.putRecord(NOTE, 'a', note('a'))
  const seen = []
  const run = { dryRun: true, onDifferences: (page) => void seen.push(...page.map(({ action }) => action)) }
  await repo.putRecord(NOTE, 'a', note('b'), run)
  await repo.deleteRecord(NOTE, 'a', run)
  expect(await repo.getRecord(NOTE, 'a')).toEqual(note('a'))
  expect(seen).toEqual(['update', 'delete'])
})
