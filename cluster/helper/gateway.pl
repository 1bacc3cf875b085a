# Lets a service's containers reach the lab, which listens only on its own machine's loopback. The lab keeps idle
# connections waiting at the first port. Each client of another port gets one of them, which is first told that port.
use strict;
use IO::Select;
use IO::Socket::INET;
use Socket qw(IPPROTO_TCP TCP_NODELAY);

$SIG{CHLD} = 'IGNORE';
$SIG{PIPE} = 'IGNORE';
my ($idle, @doors) = map { IO::Socket::INET->new(LocalPort => $_, Listen => 1024, ReuseAddr => 1) or die "$_: $!" } @ARGV;

sub pass_on {
  my ($from, $to) = @_;
  my $count;
  while ($count = sysread $from, my $bytes, 65536) {
    while (length $bytes) {
      my $written = syswrite $to, $bytes or exit;
      substr $bytes, 0, $written, '';
    }
  }
  shutdown $to, 1;
  exit;
}

my $select = IO::Select->new(@doors);
while (1) {
  for my $door ($select->can_read) {
    my $client = $door->accept or next;
    my $lab = $idle->accept or next;
    setsockopt $_, IPPROTO_TCP, TCP_NODELAY, 1 for $client, $lab;
    syswrite $lab, pack 'n', $door->sockport;
    for my $way ([$client, $lab], [$lab, $client]) {
      my $pid = fork;
      shutdown $client, 2 unless defined $pid;
      pass_on @$way if defined $pid && $pid == 0;
    }
  }
}
