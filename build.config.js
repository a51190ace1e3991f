// Builds the library with tsc, and the CLI as one CommonJS file, which starts three times faster.
import { execFileSync } from 'node:child_process'
import { readFileSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { build } from 'esbuild'

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
// Needed at every start, or published only as ES modules and imported statically.
const bundled = ['commander', 'chalk', 'string-width', '@atcute/lexicons', '@atcute/multibase']

rmSync('dist', { recursive: true, force: true })
await build({
  entryPoints: ['src/cli/main.ts'],
  outfile: 'dist/cli.cjs',
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  format: 'cjs',
  external: Object.keys(dependencies).filter((name) => !bundled.includes(name)),
  define: { 'import.meta.url': '__filename' },
  logLevel: 'warning',
})
if (!process.argv.includes('--cli'))
  execFileSync(process.execPath, [createRequire(import.meta.url).resolve('typescript/bin/tsc')], {
    stdio: 'inherit',
  })
