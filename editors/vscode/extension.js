// Starts `ccm lsp` once a model is opened.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start() {
  const command = vscode.workspace.getConfiguration("ccm").get("path") || "ccm";
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "ccm" }));
  // Naming a transport would add `--stdio` to the arguments, and that is the default anyway.
  client = new LanguageClient("ccm", "ccm", { command, args: ["lsp"] }, { documentSelector });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      `Cannot run "${command} lsp". Install ccm with its lsp extra, or set ccm.path to it.`,
    );
  }
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

async function restart() {
  await stop();
  await start();
}

function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("ccm.restartServer", restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("ccm.path")) restart();
    }),
  );
  return start();
}

module.exports = { activate, deactivate: stop };
