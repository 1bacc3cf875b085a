# For the tests of containers, since the lab's own images have Perl and no Node. "store" is a database that keeps each line once in
# a file. "work QUEUE" consumes the broker in BROKER_URL, stores each body if it has a STORE, and exits when it loses either.
use strict;
use IO::Socket::INET;

my ($role, $queue) = @ARGV;
$| = 1;
$SIG{TERM} = sub { print "got SIGTERM\n"; exit };

if ($role eq 'store') {
  my $server = IO::Socket::INET->new(LocalPort => 5432, Listen => 5, ReuseAddr => 1);
  open my $rows, '>>', '/var/lib/store/rows' or die $!;
  $rows->autoflush;
  my %seen;
  while (my $client = $server->accept) {
    while (<$client>) { print $rows $_ unless $seen{$_}++; print $client "stored\n" }
  }
}

my ($user, $password, $address) = $ENV{BROKER_URL} =~ m{^amqp://(\w+):(\w+)@([^/]+)} or die "no URL";
my $store = $ENV{STORE} && (IO::Socket::INET->new($ENV{STORE}) or die "no store: $!");
my $broker = IO::Socket::INET->new($address) or die "no broker: $!";

sub frame {
  read($broker, my $head, 7) == 7 or die "the broker went away";
  my ($type, undef, $size) = unpack 'CnN', $head;
  read $broker, my $payload, $size + 1;
  return $type == 8 ? frame() : substr $payload, 0, $size;
}

sub method {
  my ($channel, $class, $id, $template, @fields) = @_;
  print $broker pack 'CnN/a*C', 1, $channel, pack("nn$template", $class, $id, @fields), 0xce;
}

print $broker "AMQP\0\0\x09\x01";
frame;
method 0, 10, 11, 'NC/a*N/a*C/a*', 0, 'PLAIN', "\0$user\0$password", 'en_US';
frame;
method 0, 10, 31, 'nNn', 1, 131072, 60;
method 0, 10, 40, 'C/a*CC', '/', 0, 0;
frame;
method 1, 20, 10, 'C', 0;
frame;
method 1, 60, 20, 'nC/a*C/a*CN', 0, $queue, 'worker', 0, 0;
frame;
while (1) {
  my (undef, $tag) = unpack 'x4C/a*a8', frame;
  frame;
  my $body = frame;
  if ($store) { print $store "$body\n"; <$store> or die "the store went away" }
  method 1, 60, 80, 'a8C', $tag, 0;
}
