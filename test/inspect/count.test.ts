import stringWidth from 'string-width'
import { expect, test } from 'vitest'
import { countBy, sql } from '../../src/index.js'
import { note, NOTE } from '../support/cars.js'
import { seeded } from '../support/random.js'
import { collect, memoryRepo, sandbox } from '../support/sandbox.js'

const RECORDS = {
  [NOTE]: {
    a: note('a', { createdAt: '2023-12-31T20:00:00-09:00', langs: ['ja', 'en', 'en'], day: 2 }),
    b: note('b', { createdAt: '2024-01-02T05:59:00Z', langs: ['en'], day: 10 }),
    '3kpwbj5auc225': note('rain', { langs: [], day: '2' }),
    old: note('=\x1b[2J 雨'.repeat(40), { createdAt: '1969-12-31T23:00:00Z' }),
    undated: note('rain'),
  },
  'com.example.pin': { a: {} },
}

async function filled() {
  const box = sandbox()
  await box.ok('import', '-', '--from', 'snapshot', { stdin: JSON.stringify(RECORDS) })
  return box
}

test.for([
  ['year', '1969 1, 2024 3, null 1'],
  ['month', '1969-12 1, 2024-01 2, 2024-04 1, null 1'],
  ['day', '1969-12-31 1, 2024-01-01 1, 2024-01-02 1, 2024-04-12 1, null 1'],
  ['weekday', 'Mon 1, Tue 1, Wed 1, Fri 1, null 1'],
  ['hour', '05 2, 08 1, 23 1, null 1'],
  ['collection', `${NOTE} 5`],
  ['langs', 'en 2, ja 1, null 3'],
  ['.day', '2 1, 10 1, 2 1, null 2'],
])('--by %s', async ([by, expected]) => {
  const rows = await (await filled()).json('count', NOTE, '--by', by)
  expect(rows.map(({ value, count }) => `${value} ${count}`).join(', ')).toBe(expected)
})

test('it takes filters and a limit, and without --by gives one number', async () => {
  const box = await filled()
  expect(await box.ok('count')).toBe('6\n')
  expect(await box.json('count', NOTE, '--grep', 'rain')).toEqual({ count: 2 })
  expect(await box.ok('count', '--by', 'langs', '--since', '2024-01-02')).toBe('en\t1\n\t1\n')
  expect(await box.ok('count', '--by', 'collection', '--limit', '1')).toBe(`${NOTE}\t5\n`)
  expect(await box.fails(2, 'count', '--by', 'a b')).toContain('not the path of a field')
})

test('it takes a short name, and says why a path gives no value', async () => {
  const box = await filled()
  expect(await box.ok('count', 'note', '--not', 'langs', '--by', 'collection')).toBe(`${NOTE}\t2\n`)
  expect((await box.cli('count', 'note', '--by', 'lang')).err).toContain('did you mean langs?')
  await box.ok('put', NOTE, 'like', '{"subject":{"uri":"a"}}')
  expect((await box.cli('count', 'note', '--by', 'subject')).err).toContain('name a field in it')
})

test('a terminal gets bars, with short runs of empty periods', async () => {
  const box = await filled()
  const shown = async (by, columns) =>
    (await box.ok('count', NOTE, '--by', by, '--no-color', { columns })).trimEnd().split('\n')
  expect((await shown('month', 30)).slice(2)).toEqual([
    ' 1969-12 │     1 │ █████',
    ' 2024-01 │     2 │ ██████████',
    ' 2024-02 │     0 │',
    ' 2024-03 │     0 │',
    ' 2024-04 │     1 │ █████',
    ' (none)  │     1 │ █████',
  ])
  expect(await shown('hour', 80)).toHaveLength(2 + 24 + 1)
  for (const columns of [40, 80, 200]) {
    const lines = await shown('text', columns)
    expect(Math.max(...lines.map((line) => stringWidth(line)))).toBe(columns)
    expect(lines[2]).toMatch(/│ █{8,}$/)
    expect(lines.join()).not.toContain('\x1b')
  }
})

test("over several repos, each period agrees with SQLite's", async () => {
  const random = seeded(7)
  const repos = [await memoryRepo(), await memoryRepo()]
  for (let index = 0; index < 300; index++) {
    const createdAt = new Date((random.below(4e6) - 1e6) * 777_777).toISOString()
    await random.pick(repos).putRecord(NOTE, `n${index}`, { createdAt })
  }
  const formats = { year: '%Y', month: '%Y-%m', day: '%F', hour: '%H', weekday: '%u' }
  for (const [by, format] of Object.entries(formats)) {
    const query =
      "select strftime(:format, record ->> 'createdAt') value, count(*) count from records group by 1"
    const expected = await collect(sql(repos, query, { format }))
    if (by === 'weekday') {
      for (const row of expected) row.value = 'Mon Tue Wed Thu Fri Sat Sun'.split(' ')[row.value - 1]
    }
    expect(await countBy(repos, { by })).toEqual(expected)
  }
})
