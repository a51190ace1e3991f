import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { parseConfig } from '../../src/server/index.js'
import { sandbox } from '../support/sandbox.js'

const CONFIG = `backends:
  - name: shared
    driver: postgres
    options:
      dsn_env: TEAM_DSN
      max_conns: 4
      sweeper_interval: 5m
  - { name: ram, driver: memory }
  - { name: disk, driver: sqlite, options: { path: notes.db } }
namespaces:
  - { block: kv, name: team, backend: shared }
  - block: kv
    name: cache
    backend: ram
    access:
      track: true
      slide_ttl_seconds: 300
      capacity: 100
      heat_half_life_seconds: 60
  - { name: notes, backend: disk, shared: true, access: { capacity: 5 } }
`

test.for([
  ['as written', CONFIG],
  ['as Windows saves it', `\ufeff${CONFIG.replaceAll('\n', '\r\n')}`],
])('reads backends and namespaces %s', ([, text]) => {
  const { backends, namespaces, notes } = parseConfig(text, '/etc/kv.yaml', {
    TEAM_DSN: 'postgres://db.example/kv',
  })
  expect(backends.map((backend) => backend.location())).toEqual([
    'postgres://db.example/kv',
    ':memory:',
    '/etc/notes.db',
  ])
  expect(backends[0].options).toMatchObject({ maxConnections: 4, sweepInterval: 300_000 })
  expect(backends[1].options.access.get('cache')).toEqual({
    slideTtl: 300_000,
    capacity: 100,
    halfLife: 60_000,
  })
  expect(namespaces.get('notes').shared).toBe(true)
  expect(notes).toEqual(['/etc/kv.yaml, line 20: the sqlite driver ignores access'])
})

test.for([
  ['capacity: 100', 'capcity: 100', 'line 18: namespaces[1].access.capcity is an unknown key'],
  ['capacity: 100', 'capacity: lots', 'line 18: namespaces[1].access.capacity must be a whole number'],
  ['5m', 'soon', 'line 7: backends[0].options.sweeper_interval: "soon" is not a duration'],
  ['driver: postgres', 'driver: redis', 'line 3: backends[0].driver is redis, but must be one of'],
  ['backend: ram', 'backend: rom', 'line 14: namespaces[1].backend is rom'],
  ['name: cache', 'name: team', 'line 13: namespaces[1].name repeats the namespace team'],
  ['{ path: notes.db }', '{}', 'line 9: backends[2].options.path is missing'],
  [
    'TEAM_DSN',
    'postgres://a:hidden@b/c',
    'line 5: backends[0].options.dsn_env must be the name of an environment variable',
  ],
  ['track: true', 'track: true\n      track: true', 'line 17: Map keys must be unique'],
])('reports %s as %s with its file, line and key', ([from, to, message]) => {
  expect(() => parseConfig(CONFIG.replace(from, to), 'kv.yaml')).toThrow(`kv.yaml, ${message}`)
})

test('commands find their namespace through it, and refuse one in memory', async () => {
  const box = sandbox()
  const config = ['--config', box.write('conf/kv.yaml', CONFIG)]
  await box.ok('kv', 'put', 'k', 'v', '-n', 'notes', ...config)
  expect(existsSync(box.path('conf/notes.db'))).toBe(true)
  expect(await box.fails(2, 'kv', 'put', 'k', 'v', '-n', 'cache', ...config)).toMatch(/in memory.*serve/)
  expect(await box.fails(2, 'list', '-n', 'team', ...config)).toMatch(/TEAM_DSN, which does not hold/)
  expect(await box.fails(2, 'list', ...config)).toMatch(/default is not in the configuration/)
})
