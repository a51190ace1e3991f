// Builds the library with tsc, and the CLI as CommonJS chunks, of which a command loads only its own.
import { execFileSync } from 'node:child_process'
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { setFlagsFromString } from 'node:v8'
import { Script } from 'node:vm'
import { build } from 'rolldown'

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
// Needed at every start, or published only as ES modules and imported statically.
const bundled = ['commander', 'chalk', 'string-width', '@atcute/lexicons', 'better-sqlite3']
const external = Object.keys(dependencies).filter((name) => !bundled.includes(name))

// commander needs child_process only for commands in other programs, and it brings the network modules.
// better-sqlite3 would search for its addon. Its version is exact, so that this copy of its JavaScript fits.
const shortcuts = {
  name: 'shortcuts',
  transform: (code, id) =>
    id.includes('node_modules')
      ? code
          .replace("require('node:child_process')", '{}')
          .replace(
            "require('bindings')('better_sqlite3.node')",
            "require('better-sqlite3/build/Release/better_sqlite3.node')",
          )
      : null,
}

// Each file costs a third of a millisecond, so the commands that scripts run in loops share one.
const quick =
  /src[\\/](cli[\\/](main|commands[\\/](get|list|put|delete))|kv[\\/]drivers[\\/]sqlite[\\/]driver)\.ts$/

rmSync('dist', { recursive: true, force: true })
await build({
  input: 'src/cli/main.ts',
  platform: 'node',
  external: (id) => id.endsWith('.node') || external.some((name) => id === name || id.startsWith(`${name}/`)),
  plugins: [shortcuts],
  checks: { ineffectiveDynamicImport: false },
  treeshake: { moduleSideEffects: false },
  transform: { define: { 'import.meta.url': '__filename' } },
  output: {
    dir: 'dist/cli',
    format: 'cjs',
    entryFileNames: 'main.cjs',
    chunkFileNames: ({ name }) => (name === 'quick' ? 'quick.cjs' : '[name]-[hash].cjs'),
    codeSplitting: { groups: [{ name: 'quick', test: quick }] },
    minify: !process.argv.includes('--readable'),
  },
})

// Compiling that chunk is a sixth of their time, so its bytecode is kept for the Node that built it.
const code = `(function (exports, require, __filename) {${readFileSync('dist/cli/quick.cjs', 'utf8')}\n})`
if (/\bimport\(/.test(code))
  throw new Error('A vm.Script cannot import(); move that call out of the quick chunk.')
setFlagsFromString('--no-lazy')
const script = new Script(code)
setFlagsFromString('--lazy')
writeFileSync('dist/cli/quick.cjs.code', code)
writeFileSync(
  `dist/cli/quick.cjs.${process.version}-${process.platform}-${process.arch}`,
  script.createCachedData(),
)
writeFileSync(
  'dist/cli/quick.cjs',
  `const { existsSync, readFileSync } = require('node:fs')
const cache = __filename + '.' + [process.version, process.platform, process.arch].join('-')
const options = { filename: __filename, cachedData: existsSync(cache) ? readFileSync(cache) : undefined }
new (require('node:vm').Script)(readFileSync(__filename + '.code', 'utf8'), options).runInThisContext()(exports, require, __filename)
`,
)

if (!process.argv.includes('--cli'))
  execFileSync(process.execPath, [createRequire(import.meta.url).resolve('typescript/bin/tsc')], {
    stdio: 'inherit',
  })
