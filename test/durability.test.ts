// A power cut cannot be staged here, so these check that the disk is asked to keep what was written.
import { existsSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Connection } from '../src/kv/drivers/sqlite/connection.js'
import { NOTE } from './support/cars.js'
import { sandbox } from './support/sandbox.js'

test('a store syncs each commit, and the folder of its journal', () => {
  const { db } = Connection.forWriting(sandbox().db)
  onTestFinished(() => void db.close())
  const EXTRA = 3
  expect(db.pragma('synchronous', { simple: true })).toBe(EXTRA)
})

test('an export is on the disk before it takes its name', async () => {
  const box = sandbox()
  await box.ok('put', NOTE, 'a', '{}')
  const file = await open(box.write('any', ''))
  await file.close()
  const named = []
  const sync = vi
    .spyOn(Object.getPrototypeOf(file), 'datasync')
    .mockImplementation(async () => void named.push(existsSync(box.path('out.ndjson'))))
  onTestFinished(() => sync.mockRestore())
  await box.ok('export', box.path('out.ndjson'))
  expect(named).toEqual([false])
})
