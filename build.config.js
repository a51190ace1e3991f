// Builds the library with tsc, and the CLI as CommonJS chunks, of which a command loads only its own.
// Flags: --cli skips the library, and --readable leaves the CLI unminified.
import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import { Script } from 'node:vm'
import writeLexicons from './lexicons.config.js'

const { name, dependencies } = JSON.parse(fs.readFileSync('package.json', 'utf8'))
const PRECOMPILED = ['quick', 'trees']
const node = (args, options) => execFileSync(process.execPath, args, { stdio: 'inherit', ...options })

/** A plugin that replaces text in a dependency's file, and fails the build if that text is gone. */
function patch(file, text, replacement) {
  let isApplied = false
  return {
    name: 'patch',
    transform(code, id) {
      if (!file.test(id) || !code.includes(text)) return null
      isApplied = true
      return code.replace(text, replacement)
    },
    buildEnd(error) {
      if (!error && !isApplied) throw new Error(`No file like ${file} holds ${text}; update the patch.`)
    },
  }
}

async function bundleCli() {
  // Needed at every start, or published only as ES modules and imported statically.
  const bundled = [
    'commander',
    'better-sqlite3',
    'chalk',
    'string-width',
    '@atcute/lexicons',
    '@atcute/crypto',
  ]
  // better-sqlite3 is handed its addon, so it never loads `bindings` to search for it.
  const external = [...Object.keys(dependencies), 'bindings'].filter((name) => !bundled.includes(name))
  // Each file costs a third of a millisecond, so the commands that scripts run in loops share one.
  const quick = /src.(cli.(main|commands.(get|list|put|delete))|kv.drivers.sqlite.driver)\.ts$/
  // So does all that reads and writes trees, whose hot loops would also call across files through getters.
  const trees = /src.(atproto.(car|mst)|formats.(car|threads))\W|src.formats.json.lines\.ts$/
  const rows = /src.formats.(json|ndjson).reader\.ts$|src.formats.unsigned./
  const { build } = await import('rolldown')
  await build({
    input: 'src/cli/main.ts',
    platform: 'node',
    external: (id) => external.some((name) => id === name || id.startsWith(`${name}/`)),
    // commander needs child_process only for commands in other programs, and it brings the network modules.
    plugins: [patch(/commander.lib.command\.js$/, "require('node:child_process')", '{}')],
    checks: { ineffectiveDynamicImport: false },
    treeshake: { moduleSideEffects: false },
    // Another chunk's constant would be read through a getter, also in the tightest loops.
    optimization: { inlineConst: { mode: 'all', pass: 2 } },
    transform: { define: { 'import.meta.url': '__filename' } },
    output: {
      dir: 'dist/cli',
      format: 'cjs',
      entryFileNames: 'main.cjs',
      chunkFileNames: ({ name }) => (PRECOMPILED.includes(name) ? '[name].cjs' : '[name]-[hash].cjs'),
      codeSplitting: {
        groups: [
          { name: 'quick', test: quick },
          { name: 'trees', test: trees },
          { name: 'rows', test: rows },
        ],
      },
      comments: { jsdoc: false },
      minify: !process.argv.includes('--readable'),
    },
  })
}

/** The second thread's program, for the CLI and the library alike. One file starts fastest. */
async function bundleWorker() {
  const { build } = await import('rolldown')
  await build({
    input: 'src/formats/threads/worker.ts',
    platform: 'node',
    treeshake: { moduleSideEffects: false },
    transform: { define: { 'import.meta.url': '__filename' } },
    output: {
      file: 'dist/worker.cjs',
      format: 'cjs',
      comments: { jsdoc: false },
      minify: !process.argv.includes('--readable'),
    },
  })
}

/** Compiling is a sixth of a short command, so a chunk's bytecode is kept for this Node. */
function precompile(file) {
  const code = `(function (exports, require, __filename) {${fs.readFileSync(file, 'utf8')}\n})`
  if (/\bimport\(/.test(code)) {
    throw new Error(`A vm.Script cannot import(); move that call out of ${file}.`)
  }
  setFlagsFromString('--no-lazy')
  const script = new Script(code)
  setFlagsFromString('--lazy')
  fs.writeFileSync(`${file}.code`, code)
  fs.writeFileSync(
    `${file}.${process.version}-${process.platform}-${process.arch}`,
    script.createCachedData(),
  )
  fs.writeFileSync(
    file,
    `const { existsSync, readFileSync } = require('node:fs')
const cache = __filename + '.' + [process.version, process.platform, process.arch].join('-')
const options = { filename: __filename, cachedData: existsSync(cache) ? readFileSync(cache) : undefined }
new (require('node:vm').Script)(readFileSync(__filename + '.code', 'utf8'), options).runInThisContext()(exports, require, __filename)
`,
  )
}

/**
 * For `npm install --global GIT_URL`, npm prepares its temporary clone with --global still on. So it
 * installs no build tools there, and links the clone over the folder that it was filling. This mends both.
 */
function mendGlobalGitInstall() {
  const {
    npm_config_global,
    npm_config_global_prefix: prefix,
    npm_execpath: npm,
    _PACOTE_NO_PREPARE_: inClone,
  } = process.env
  if (npm_config_global !== 'true' || !inClone) return
  const target = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', name)
  if (!fs.existsSync(target) || fs.realpathSync(target) !== process.cwd()) return
  const install = (folder, flag) =>
    node([npm, 'ci', '--global=false', '--location=project', '--ignore-scripts', '--prefix', folder, flag], {
      env: { ...process.env, npm_config_include: '' },
    })
  fs.unlinkSync(target)
  fs.mkdirSync(target, { recursive: true })
  install('.', '--include=dev')
  for (const file of ['package.json', 'package-lock.json']) fs.copyFileSync(file, join(target, file))
  install(target, '--omit=dev')
}

mendGlobalGitInstall()
fs.rmSync('dist', { recursive: true, force: true })
await writeLexicons()
await bundleCli()
await bundleWorker()
for (const chunk of PRECOMPILED) precompile(`dist/cli/${chunk}.cjs`)
if (!process.argv.includes('--cli')) node([createRequire(import.meta.url).resolve('typescript/bin/tsc')])
