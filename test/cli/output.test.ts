import { stripVTControlCharacters } from 'node:util'
import stringWidth from 'string-width'
import { expect, test } from 'vitest'
import { carOf, note, NOTE, notes } from '../support/cars.js'
import { sandbox } from '../support/sandbox.js'

const FORMATS = ['table', 'tsv', 'csv', 'json', 'ndjson']

async function imported(records) {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(records)))
  return box
}

test.for([40, 80, 200])('a table fits %i columns, with wide text, and its rules line up', async (columns) => {
  const box = await imported({
    [`${NOTE}/a`]: note('雨の日🌧️👩‍👩‍👧'.repeat(40)),
    [`${NOTE}/雨🌱`]: note('line\nbreak'),
    [`${NOTE}/z`]: { n: 1 },
  })
  await box.ok('delete', NOTE, 'z')
  for (const command of ['list', 'list --meta', 'tombstones', 'kv scan', 'collections', 'log', 'status']) {
    const lines = stripVTControlCharacters(await box.ok(...command.split(' '), { columns }))
      .trimEnd()
      .split('\n')
    expect(Math.max(...lines.map((line) => stringWidth(line))), command).toBeLessThanOrEqual(columns)
    expect(new Set(lines.map((line) => stringWidth(line.replace(/[│┼][^│┼]*$/, '')))).size, command).toBe(1)
    expect(lines.join('').isWellFormed()).toBe(true)
  }
})

test('a terminal gets a screenful or two and the way to the rest; a pipe gets everything', async () => {
  const box = await imported(notes(700))
  const { out, err } = await box.cli('list', { columns: 80 })
  expect([out.split('\n').length, err]).toEqual([43, expect.stringContaining(`--after ${NOTE}/n039`)])
  expect((await box.ok('list', '--format', 'table', { columns: 80 })).match(/note \d+/g)).toHaveLength(700)
  const lines = (await box.ok('list')).trimEnd().split('\n')
  expect([lines.length, lines[0].split('\t')]).toEqual([
    700,
    [NOTE, 'n000', expect.stringMatching(/^bafyrei/), '{"text":"note 0","$type":"com.example.note"}'],
  ])
})

test('colour is for a terminal, unless it is turned off', async () => {
  const box = await imported(notes(1))
  const coloured = async (...args) => (await box.ok('list', ...args)).includes('\x1b[')
  expect([
    await coloured({ columns: 80 }),
    await coloured('--no-color', { columns: 80 }),
    await coloured({ columns: 80, env: { NO_COLOR: '1' } }),
    await coloured('--format', 'table'),
  ]).toEqual([true, false, false, false])
})

test('no text of a record reaches a terminal as a control', async () => {
  const hostile = '\x1b]0;title\x07\x9b2J\u202e\r\x7f'
  const box = await imported({
    [`${NOTE}/${hostile}`]: note(hostile, { [hostile]: 1 }),
    [`${hostile}/a`]: {},
  })
  await box.ok('put', NOTE, hostile, JSON.stringify({ [hostile]: hostile }), '--no-validate')
  await box.ok('kv', 'put', hostile, hostile)
  const commands = [
    ['list'],
    ['list', '--fields', 'text'],
    ['get', NOTE, hostile],
    ['get', hostile, hostile],
    ['snapshot'],
    ['collections'],
    ['kv', 'scan'],
    ['kv', 'get', hostile],
    ['diff', box.path('a.car')],
    ['verify'],
    ['mst'],
    ['log'],
    ['status'],
    ['undo', '--dry-run'],
    ['export', '-'],
  ]
  for (const command of commands) {
    for (const format of [[], ...FORMATS.map((name) => ['--format', name])]) {
      const { out, err } = await box.cli(...command, ...format, '--no-color', { columns: 200 })
      expect((out + err).replaceAll('\r\x1b[K', ''), `${command} ${format}`).not.toMatch(
        /(?![\n\t])[\p{Cc}\u202e]/u,
      )
    }
  }
  expect((await box.json('get', NOTE, hostile))[hostile]).toBe(hostile)
})

test('TSV keeps a row on one line, and no CSV cell is a formula', async () => {
  const box = await imported({ [`${NOTE}/-x`]: note('=SUM(A1)', { n: -1, more: 'a\tb\\"c",\nd' }) })
  const fields = ['list', '--fields', 'text,n,more']
  expect(await box.ok(...fields)).toBe(`${NOTE}\t-x\t=SUM(A1)\t-1\ta\\tb\\\\"c",\\nd\n`)
  expect(await box.ok(...fields, '--format', 'CSV')).toBe(
    `collection,rkey,text,n,more\n${NOTE},'-x,'=SUM(A1),-1,"a\\tb\\""c"",\nd"\n`,
  )
})

test('an empty listing is an empty array, and a flag beats REPOBASE_FORMAT', async () => {
  const box = await imported({})
  const env = { REPOBASE_FORMAT: 'csv' }
  expect([
    await box.ok('list', { env }),
    await box.ok('list', '--json', { env }),
    await box.ok('list'),
  ]).toEqual(['collection,rkey,cid,record\n', '[]\n', ''])
})

test('with --json an error is JSON on standard error', async () => {
  const box = await imported({})
  for (const [args, code] of [
    [['get', NOTE, 'a'], 'not_found'],
    [['list', '--bogus'], 'usage'],
  ]) {
    const { out, err } = await box.cli(...args, '--json')
    expect([out, JSON.parse(err)]).toEqual(['', { error: { code, message: expect.any(String) } }])
  }
})

test('an odd record is shown as its bytes, with the reason, and stops nothing', async () => {
  const box = await imported({ [`${NOTE}/a`]: Buffer.from('a1616161ff', 'hex'), [`${NOTE}/b`]: note('fine') })
  expect(await box.json('list')).toMatchObject([
    { raw: 'oWFhYf8', reason: 'it has text that is not UTF-8' },
    { record: note('fine') },
  ])
  expect(await box.ok('list', { columns: 120 })).toContain('odd: it has text that is not UTF-8')
  expect(await box.cli('get', NOTE, 'a')).toMatchObject({
    status: 0,
    out: expect.stringContaining('"$bytes":"oWFhYf8"'),
    err: expect.stringContaining('raw bytes'),
  })
  expect(await box.cli('patch', NOTE, '{"n":1}', '--all', '--yes')).toMatchObject({
    status: 0,
    err: expect.stringContaining('Left 1 odd record'),
  })
  await box.fails(2, 'patch', NOTE, 'a', '{"n":1}')
})
